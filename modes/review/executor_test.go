package review

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/tools"
)

func newTestExecutor(t *testing.T, r *Review, checkCommand string) *Executor {
	denyRequest := func(tools.ApprovalRequest) tools.Approval { return tools.Approval{} }
	check := &verify.Check{Command: checkCommand, RequestApproval: func(_ string, request tools.ApprovalRequest) tools.Approval { return denyRequest(request) }}
	executor := r.NewExecutor(&verify.Verifier{Check: check, Repo: r.repo, Workspace: tools.NewWorkspace(r.repo, tools.Options{}), RequestApproval: denyRequest})
	t.Cleanup(func() {
		if err := executor.Close(); err != nil {
			t.Error(err)
		}
	})
	return executor
}

func readRepositoryState(t *testing.T, repo *gitops.Repo) string {
	return gittest.RunGit(t, repo, "status", "--porcelain", "--ignored") + gittest.RunGit(t, repo, "ls-files", "--stage") + gittest.RunGit(t, repo, "diff") + gittest.RunGit(t, repo, "branch", "-v")
}

func TestLintersReportOnlyNewDiagnostics(t *testing.T) {
	const oldGoFunction = "\nfunc old() { fmt.Printf(\"%d\", \"old\") }\n"
	for _, test := range []struct {
		program       string
		before, after map[string]string
		expected      string
	}{
		{"go",
			map[string]string{"my app/go.mod": "module app\n", "my app/a/a.go": "package a\n\nimport \"fmt\"\n" + oldGoFunction},
			map[string]string{"my app/a/a.go": "package a\n\nimport \"fmt\"\n\nfunc added() { fmt.Printf(\"%d\", \"new\") }\n" + oldGoFunction},
			"my app/a/a.go:5 lint"},
		{"ruff",
			map[string]string{"ruff.toml": "fix = true\nlint.select = [\"F\"]\n", "a.py": "import os\nx = missing\n", "b.py": "import sys\n" + strings.Repeat("y = 1\n", 9)},
			map[string]string{"a.py": "z = missing\nimport os\nx = missing\n", "b.py": "y = 1\n", "c.py": "import sys\n"},
			"a.py:1 lint"},
		{"tsc",
			map[string]string{"tsconfig.json": `{"compilerOptions":{"lib":["es5"],"types":[]}}`, "a.ts": "export const size = 1\n", "b.ts": "import { size } from './a'\nexport const count: number = size\n"},
			map[string]string{"a.ts": "export const size = 'one'\n"},
			"b.ts:2 lint"},
		{"cargo-clippy",
			map[string]string{"Cargo.toml": "[package]\nname = \"a\"\nedition = \"2021\"\n", "src/lib.rs": "pub fn old() -> i32 {\n    return 1;\n}\n"},
			map[string]string{"src/lib.rs": "pub fn new(v: &[i32]) -> bool {\n    v.len() == 0\n}\npub fn old() -> i32 {\n    return 1;\n}\n"},
			"src/lib.rs:2 lint"},
	} {
		t.Run(test.program, func(t *testing.T) {
			gittest.RequireTool(t, test.program)
			repo := gittest.NewRepo(t, test.before)
			commitFiles(t, repo, "Change", test.after)
			state, r := readRepositoryState(t, repo), runChecksOnRange(t, repo, "HEAD")
			if err := newTestExecutor(t, r, "true").RunLinters(t.Context(), false); err != nil || r.Warnings != nil {
				t.Fatalf("err = %v, warnings = %q", err, r.Warnings)
			}
			if assertFindings(t, r, test.expected); readRepositoryState(t, repo) != state {
				t.Error("the linter changed the repository")
			}
		})
	}
}

func TestLinterOfTheRepositoryNeedsApproval(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"tsconfig.json": "{}", ".gitignore": "node_modules\n"})
	gittest.WriteFile(t, repo, "node_modules/.bin/tsc", "#!/bin/sh\nif [ -f a.ts ]; then echo 'a.ts(1,1): error TS1: ran'; fi\n")
	if err := os.Chmod(repo.GetAbsolutePath("node_modules/.bin/tsc"), 0o755); err != nil {
		t.Fatal(err)
	}
	commitFiles(t, repo, "Add", map[string]string{"a.ts": "export const a = 1\n"})
	for _, test := range []struct {
		checkCommand       string
		mayRequestApproval bool
		expectedCount      int
	}{{"", false, 0}, {"", true, 0}, {"off", false, 0}, {"make test", false, 1}} {
		r := runChecksOnRange(t, repo, "HEAD")
		err := newTestExecutor(t, r, test.checkCommand).RunLinters(t.Context(), test.mayRequestApproval)
		if err != nil || len(r.Findings) != test.expectedCount || len(r.Warnings) != 1-test.expectedCount {
			t.Errorf("%+v: findings = %+v, warnings = %q, err = %v", test, r.Findings, r.Warnings, err)
		}
	}
}

func TestOldCompileErrorHidesNoNewDiagnosticAndRevealsNoOldOne(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a.go": "package a\n\nvar old = 1\n"})
	commitFiles(t, repo, "Add", map[string]string{"a.go": "package a\n\nvar old = 1\nvar added = 2\n"})
	selected := runChecksOnRange(t, repo, "HEAD").selectNewDiagnostics(
		[]diagnostic{{path: "b.go", line: 1, message: "undefined: x", isCompileError: true}},
		[]diagnostic{{path: "a.go", line: 3, message: "first"}, {path: "a.go", line: 4, message: "second"}})
	if len(selected) != 1 || selected[0].line != 4 {
		t.Errorf("new diagnostics = %+v, expected the one on line 4", selected)
	}
}

func FuzzParseDiagnostics(f *testing.F) {
	f.Add("vet: a/a.go:3:1: undefined: x\nb.ts(2,14): error TS2322: no\r\n")
	f.Fuzz(func(t *testing.T, output string) {
		for _, d := range (lintJob{linter: listLinters()[0], directory: "."}).parseDiagnostics(output) {
			if d.path == "" || d.line < 0 || strings.Contains(d.message, "\n") {
				t.Errorf("invalid diagnostic %+v", d)
			}
		}
	})
}

const pytestCommand = "python3 -B -m pytest -q -p no:cacheprovider"

func TestProjectTestsReportBrokenTestsAndUntestedLines(t *testing.T) {
	gittest.RequireTool(t, "pytest")
	repo := gittest.NewRepo(t, map[string]string{
		"calc.py":      "def unused():\n    return 0\n\n\ndef double(n):\n    return n * 2\n",
		"test_calc.py": "from calc import double\n\ndef test_double():\n    assert double(3) == 6\n\ndef test_already_failing():\n    assert double(0) == 1\n",
	})
	files := map[string]string{"calc.py": "def unused():\n    a = 1\n    # a comment\n    return a\n\n\ndef double(n):\n    return n + 2\n"}
	visitTargets(t, repo, files, func(t *testing.T, target Target) {
		state, r := readRepositoryState(t, repo), runChecksOnTarget(t, repo, target)
		executor := newTestExecutor(t, r, pytestCommand)
		if err := errors.Join(executor.ApproveCheck(t.Context()), executor.RunProjectTests(t.Context())); err != nil {
			t.Fatal(err)
		}
		assertFindings(t, r, "calc.py:8 broken-test")
		if text := fmt.Sprint(r.Findings[0].Message, r.Findings[0].Proof); !strings.Contains(text, "assert 5 == 6") || strings.Contains(text, "already") || strings.Contains(text, "other test") {
			t.Errorf("finding = %s", text)
		}
		if expected := []LineRange{{"calc.py", 2, 4}}; !slices.Equal(r.Untested, expected) {
			t.Errorf("untested = %v, expected %v", r.Untested, expected)
		}
		if readRepositoryState(t, repo) != state {
			t.Error("the tests changed the repository")
		}
	})
}
