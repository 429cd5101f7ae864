package main

import "testing"

func TestProgramNameSelectsSubcommand(t *testing.T) {
	for programPath, expected := range map[string]string{
		"git-mc":                 "",
		"git-mc.exe":             "",
		"git-mc-undo":            "undo",
		"/usr/bin/git-mc-review": "review",
		"bin/git-mc-audit.exe":   "audit",
		"GIT-MC-UNDO.EXE":        "undo",
		"git-mc-undo/git-mc":     "",
		"git-mc-1.0":             "",
		"git-mc-land":            "",
		"undo":                   "",
		"":                       "",
	} {
		if actual := getImpliedSubcommand(programPath); actual != expected {
			t.Errorf("getImpliedSubcommand(%q) = %q, expected %q", programPath, actual, expected)
		}
	}
}
