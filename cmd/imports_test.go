package cmd_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// baseImports may be imported by every package that has a row with "base".
const baseImports = "gitops gitops/event gitops/secrets gitops/subprocess tools/filetype tools/textedit"

// allowedImports is the table in docs/architecture.md: a package pattern and
// what it may import. "x/..." is x and its subpackages. The first matching row applies.
var allowedImports = [][2]string{
	{"cmd/internal/cli", "cmd/internal/app cmd/internal/acp cmd/internal/bench/... cmd/internal/repl cmd/internal/ui hooks modes/... agent/... tools/... gitops/..."},
	{"cmd/internal/repl", "cmd/internal/ui cmd/internal/app modes/... gitops/... base"},
	{"cmd/internal/acp", "cmd/internal/app tools base"},
	{"cmd/internal/ui/...", "cmd/internal/ui/... cmd/internal/app tools base"},
	{"cmd/internal/bench/...", "cmd/internal/bench/... modes/... agent/llm agent/verify tools/... gitops/..."},
	{"cmd/internal/devbench/...", "modes/... agent/... tools/... gitops/..."},
	{"cmd/internal/app", "hooks modes/... agent/... tools/... gitops/..."},
	{"cmd/...", "cmd/internal/cli"},
	{"hooks", "gitops gitops/secrets gitops/subprocess"},
	{"modes", "agent tools"},
	{"modes/commitmsg", "agent/llm base"},
	{"modes/testgen", "agent agent/... tools tools/excerpt tools/mutation tools/syntax tools/refactor gitops/... base"},
	{"modes/review", "modes/testgen agent/... tools tools/syntax tools/refactor gitops/... base"},
	{"modes/...", "agent/... tools/syntax tools/refactor gitops/... base"},
	{"agent", "agent/... tools tools/excerpt tools/syntax gitops/... base"},
	{"agent/candidate", "agent/faultloc agent/llm agent/verify tools tools/refactor tools/syntax gitops/... base"},
	{"agent/protocol", "agent/llm agent/toolcall tools tools/excerpt base"},
	{"agent/faultloc", "agent/verify agent/repomap tools/syntax base"},
	{"agent/verify", "agent/repomap tools tools/syntax gitops/... base"},
	{"agent/repomap", "tools/excerpt tools/syntax base"},
	{"agent/llm/llmtest", "agent/llm"},
	{"agent/...", ""},
	{"tools/mcp", "tools base"},
	{"tools", "tools/excerpt tools/refactor tools/sandbox tools/shell tools/syntax base"},
	{"tools/shell", "gitops gitops/secrets"},
	{"tools/refactor", "tools/syntax tools/textedit tools/filetype"},
	{"tools/excerpt", "tools/syntax"},
	{"tools/mutation", "tools/syntax"},
	{"tools/syntax", "tools/filetype"},
	{"tools/textedit", "gitops"},
	{"tools/...", ""},
	{"gitops/session", "gitops gitops/event gitops/secrets gitops/subprocess"},
	{"gitops/gittest", "gitops"},
	{"gitops/worktree", "gitops"},
	{"gitops", "gitops/secrets"},
	{"gitops/...", ""},
	{"lazyregexp", ""}, // every package may import it
}

func matchesPattern(pattern, packagePath string) bool {
	root, includesSubpackages := strings.CutSuffix(pattern, "/...")
	return packagePath == root || includesSubpackages && strings.HasPrefix(packagePath, root+"/")
}

func TestImportsFollowLayers(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "miniclaude/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], "miniclaude/")
		row := slices.IndexFunc(allowedImports, func(row [2]string) bool { return matchesPattern(row[0], importer) })
		if row < 0 {
			t.Fatalf("package %s has no row in allowedImports", importer)
		}
		patterns := strings.Fields(strings.Replace(allowedImports[row][1], "base", baseImports, 1))
		for _, imported := range paths[1:] {
			imported, isInModule := strings.CutPrefix(imported, "miniclaude/")
			if isInModule && imported != "lazyregexp" && !slices.ContainsFunc(patterns, func(pattern string) bool { return matchesPattern(pattern, imported) }) {
				t.Errorf("%s must not import %s", importer, imported)
			}
		}
	}
}
