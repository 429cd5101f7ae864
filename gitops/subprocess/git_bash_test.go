package subprocess

import (
	"slices"
	"testing"
)

func TestGitBashIsLocatedFromExecPath(t *testing.T) {
	executables := []string{"C:/Windows/System32/bash.exe", "C:/Program Files/Git/bin/bash.exe", "C:/Program Files/Git/usr/bin/bash.exe", "D:/MinGit/usr/bin/sh.exe", "../../../bin/bash.exe"}
	for execPath, expected := range map[string]string{
		"C:/Program Files/Git/mingw64/libexec/git-core": "C:/Program Files/Git/bin/bash.exe",
		`D:\MinGit\clangarm64\libexec\git-core`:         "D:/MinGit/usr/bin/sh.exe",
		"":                                              "sh",
	} {
		if actual := selectGitBash(execPath, func(path string) bool { return slices.Contains(executables, path) }); actual != expected {
			t.Errorf("exec path %q: shell = %s, expected %s", execPath, actual, expected)
		}
	}
}
