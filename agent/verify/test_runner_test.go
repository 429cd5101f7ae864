package verify

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
	"miniclaude/gitops/worktree"
	"miniclaude/tools"
)

func newRunnerFixture(t *testing.T, command string, files map[string]string) *TestRunner {
	t.Helper()
	repo := gittest.NewRepo(t, files)
	verifier := Verifier{Check: &Check{Command: command}, Repo: repo, Workspace: tools.NewWorkspace(repo, tools.Options{}),
		EmitEvent: func(e event.Event) { t.Errorf("a quiet run emitted %+v", e) }}
	runner, err := verifier.NewTestRunner(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return runner
}

func runTests(t *testing.T, runner *TestRunner, options RunOptions) *TestRun {
	t.Helper()
	run, err := runner.RunTests(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// frameworkFixture is a project whose function add has a fault on addLine. testFile has a
// failing test of add and a passing test of negate, and a second file has one passing test.
type frameworkFixture struct {
	tool, command, sourceFile, testFile string
	addLine, negateLine                 int
	files                               map[string]string
}

const (
	pythonSource = "\"\"\"Docstring.\"\"\"\nfrom __future__ import annotations\ndef add(a, b):\n    return a - b\n\n\ndef negate(a):\n    # comment\n    return -a\n"
	scriptSource = "exports.add = function (a, b) {\n  return a - b;\n};\n\nexports.negate = function (a) {\n  return -a;\n};\n"
	// typeScriptSource has types that move the lines of the transpiled code.
	typeScriptSource = "interface Unused {\n  a: number;\n}\nexport function add(a: number, b: number): number {\n  return a - b;\n}\n\nexport function negate(a: number): number {\n  return -a;\n}\n"
	scriptTests      = "describe('calc', () => {\n  it('adds (1/2)', () => { assert.equal(add(1, 1), 2); });\n  it('negates', () => { assert.equal(negate(1), -1); });\n});\n"
)

func newScriptFixture(tool, script, header string) frameworkFixture {
	return frameworkFixture{tool, "npm test", "calc.js", "test/calc.test.js", 2, 6, map[string]string{
		"package.json": `{"scripts": {"test": "` + script + `"}}`, "calc.js": scriptSource, "test/other.test.js": header + "it('other', () => {});\n",
		"test/calc.test.js": header + "const assert = require('assert');\nconst { add, negate } = require('../calc');\n" + scriptTests}}
}

func newTypeScriptFixture(tool, command, module string) frameworkFixture {
	header := "import { describe, it } from '" + module + "';\n"
	return frameworkFixture{tool, command, "calc.ts", "test/calc.test.ts", 5, 9, map[string]string{
		"package.json": "{}", ".gitignore": "node_modules\n", "calc.ts": typeScriptSource, "test/other.test.ts": header + "it('other', () => {});\n",
		"test/calc.test.ts": header + "import assert from 'assert';\nimport { add, negate } from '../calc';\n" + scriptTests}}
}

var frameworkFixtures = map[string]frameworkFixture{
	"go": {"go", "cd m && go vet ./... && go test -tags extra ./...", "m/calc.go", "m/calc_test.go", 4, 8, map[string]string{"m/go.mod": "module m\n",
		"m/calc.go":       "package m\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n\nfunc Negate(a int) int {\n\treturn -a\n}\n",
		"m/other_test.go": "package m\nimport \"testing\"\nfunc TestOther(t *testing.T) {}\n",
		"m/calc_test.go":  "//go:build extra\n\npackage m\nimport \"testing\"\nfunc TestAdd(t *testing.T) { if Add(1, 1) != 2 { t.Fail() } }\nfunc TestNegate(t *testing.T) { Negate(1) }\n"}},
	"pytest": {"pytest", "PYTHONPATH=src pytest -q -p no:cacheprovider tests", "src/calc.py", "tests/test_calc.py", 4, 9, map[string]string{
		"src/calc.py": pythonSource, "tests/test_other.py": "def test_other(): pass\n",
		"tests/test_calc.py": "import pytest\nfrom calc import *\nclass TestAdd:\n    @pytest.mark.parametrize('a', [1.5])\n    def test_add(self, a): assert add(a, a) == 3\ndef test_negate(): assert negate(1) == -1\n"}},
	"unittest": {"python3", "python3 -m unittest discover -s tests", "calc.py", "tests/test_calc.py", 4, 9, map[string]string{
		"calc.py": pythonSource, "tests/test_other.py": "import unittest\nclass Other(unittest.TestCase):\n    def test_other(self): pass\n",
		"tests/test_calc.py": "import unittest\nfrom calc import *\nclass Calc(unittest.TestCase):\n    def test_add(self): self.assertEqual(add(1, 1), 2)\n    def test_negate(self): negate(1)\n"}},
	"node":   newScriptFixture("node", "node --test", "const { describe, it } = require('node:test');\n"),
	"mocha":  newScriptFixture("mocha", "mocha --check-leaks test/", ""),
	"jest":   newScriptFixture("jest", "jest -i", ""),
	"vitest": newTypeScriptFixture("vitest", "vitest run", "vitest"),
	"tsx":    newTypeScriptFixture("tsx", "tsx --test test/*.test.ts", "node:test"),
	"cargo": {"cargo", "cargo test --offline", "src/lib.rs", "src/lib.rs", 0, 0, map[string]string{
		"Cargo.toml": "[package]\nname = \"calc\"\nversion = \"0.1.0\"\n[lib]\ndoctest = false\n", ".gitignore": "target\nCargo.lock\n", "tests/other.rs": "#[test]\nfn other() {}\n",
		"src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[cfg(test)]\nmod tests {\n#[test]\nfn adds() { assert_eq!(super::add(1, 1), 2); }\n#[test]\nfn negates() {}\n}\n"}},
}

func TestFrameworks(t *testing.T) {
	for name, f := range frameworkFixtures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gittest.RequireTool(t, f.tool)
			runner := newRunnerFixture(t, f.command, f.files)
			whole := runTests(t, runner, RunOptions{})
			failures := ListLeafTests(whole.ListFailures())
			if len(failures) != 1 {
				t.Fatalf("failures = %+v, expected 1; output:\n%s", failures, whole.Output)
			}
			if location := runner.FindTest(failures[0]); location.Path != f.testFile || location.Definition == nil {
				t.Errorf("FindTest = %+v, expected a definition in %s", location, f.testFile)
			}
			selected := runTests(t, runner, RunOptions{Tests: failures, HasCoverage: true})
			if !selected.Failed || selected.HasSuiteError() || selected.CountExecutedTests() != whole.CountExecutedTests()-2 {
				t.Errorf("the selection ran %d of %d tests; output:\n%s", selected.CountExecutedTests(), whole.CountExecutedTests(), selected.Output)
			}
			if runner.HasCoverage() {
				checkCoverage(t, runner, f, selected.Coverage, failures)
			}

			gittest.WriteFile(t, runner.GetRepo(), f.sourceFile, strings.Replace(f.files[f.sourceFile], "a - b", "a + b", 1))
			fixed := runTests(t, runner, RunOptions{Tests: failures, StopsAtFirstFailure: true})
			if d := CompareRuns(fixed.Report, selected.Report); fixed.Failed || len(ListLeafTests(d.Fixed)) != 1 || len(d.Broken)+len(d.StillFailing)+d.MissingCount > 0 {
				t.Errorf("difference after the fix = %+v; output:\n%s", d, fixed.Output)
			}
			if d := CompareRuns(selected.Report, fixed.Report); len(ListLeafTests(d.Broken)) != 1 || len(d.Fixed) > 0 {
				t.Errorf("difference before the fix = %+v", d)
			}
			if file := runTests(t, runner, RunOptions{Files: []string{f.testFile}}); file.Failed || file.CountExecutedTests() != whole.CountExecutedTests()-1 {
				t.Errorf("the file ran %d of %d tests; output:\n%s", file.CountExecutedTests(), whole.CountExecutedTests(), file.Output)
			}
			if status := gittest.RunGit(t, runner.GetRepo(), "status", "--porcelain"); strings.TrimSpace(status) != "M "+f.sourceFile {
				t.Errorf("git status = %q, expected only the fix", status)
			}
		})
	}
}

func checkCoverage(t *testing.T, runner *TestRunner, f frameworkFixture, coverage Coverage, failures []TestResult) {
	t.Helper()
	file := coverage[f.sourceFile]
	if len(coverage) != 1 || !slices.Contains(file.Covered, f.addLine) || slices.Contains(file.Covered, f.negateLine) || !slices.Contains(file.Executable, f.negateLine) {
		t.Errorf("coverage = %v, expected line %d covered and line %d not", coverage, f.addLine, f.negateLine)
	}
	tests, err := runner.MeasureTestCoverage(t.Context(), TestCoverageRequest{Failures: failures, Files: []string{f.testFile}, Budget: time.Minute, TestTimeout: time.Minute})
	tests = slices.DeleteFunc(tests, func(test TestCoverage) bool { return test.Name == "" })
	if err != nil || len(tests) != 2 || tests[0].Failed == tests[1].Failed {
		t.Fatalf("per-test coverage = %+v, error = %v; expected a failing and a passing test", tests, err)
	}
	for _, test := range tests {
		if lines := test.Lines[f.sourceFile]; slices.Contains(lines, f.addLine) != test.Failed || slices.Contains(lines, f.negateLine) == test.Failed {
			t.Errorf("per-test coverage = %+v", test)
		}
	}
}

func TestCoverageSurvivesPanicsAndInfiniteLoops(t *testing.T) {
	t.Parallel()
	runner := newRunnerFixture(t, "go test ./...", map[string]string{"go.mod": "module m\n",
		"a.go": "package m\nfunc Get(a []int) int {\n\treturn a[1]\n}\nvar Limit = 1\n//go:noinline\nfunc Loop(n int) {\n\tfor n < Limit {\n\t}\n}\n",
		"a_test.go": "package m\nimport \"testing\"\nfunc TestGet(t *testing.T) {\nt.Run(\"a b\", func(t *testing.T) { Get([]int{1, 2}) })\nt.Run(\"(empty)\", func(u *testing.T) { Get(nil) }) }\n" +
			"func TestLoop(t *testing.T) { Loop(0) }\n"})
	run := runTests(t, runner, RunOptions{})
	tests, err := runner.MeasureTestCoverage(t.Context(), TestCoverageRequest{Failures: run.ListFailures(), Passed: []TestResult{{Suite: "m", Name: "TestGet/a_b"}},
		Files: []string{"a_test.go"}, Budget: time.Minute, TestTimeout: time.Second})
	outcomes := map[string]bool{}
	for _, test := range tests {
		outcomes[test.Name] = test.Failed
	}
	if expected := map[string]bool{"TestGet/(empty)": true, "TestGet/a_b": false, "TestLoop": true}; err != nil || !maps.Equal(outcomes, expected) {
		t.Errorf("failed = %v, error = %v; expected %v", outcomes, err, expected)
	}
}

func TestTimeoutIsAResult(t *testing.T) {
	t.Parallel()
	runner := newRunnerFixture(t, "sleep 60 && touch finished", map[string]string{"a": ""})
	if run := runTests(t, runner, RunOptions{Timeout: 50 * time.Millisecond, Tests: []TestResult{{Name: "a"}}}); !run.Failed || !run.HasTimedOut || !run.HasSuiteError() {
		t.Errorf("run = %+v, expected a timeout", run.Report)
	}
}

func TestCheckoutRunsUnderOneApproval(t *testing.T) {
	t.Parallel()
	gittest.RequireTool(t, "python3")
	f := frameworkFixtures["unittest"]
	repo := gittest.NewRepo(t, f.files)
	requestCount, isApproved := 0, false
	verifier := Verifier{Repo: repo, Workspace: tools.NewWorkspace(repo, tools.Options{}), Check: &Check{RequestApproval: func(string, tools.ApprovalRequest) tools.Approval {
		requestCount++
		return tools.Approval{IsApproved: isApproved}
	}}}
	if _, err := verifier.NewTestRunner(t.Context()); !errors.Is(err, ErrDeclined) {
		t.Fatalf("error = %v, expected ErrDeclined", err)
	}
	verifier.Check.ResetDecline()
	isApproved = true
	runner, err := verifier.NewTestRunner(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	checkout, err := worktree.Create(t.Context(), repo, worktree.Options{Revision: "HEAD", Directory: filepath.Join(t.TempDir(), "checkout")})
	if err != nil {
		t.Fatal(err)
	}
	// Both versions have the same size and modification time, which is all that Python's bytecode cache compares.
	for _, operator := range []string{"-", "+"} {
		sourcePath := checkout.Repo.GetAbsolutePath(f.sourceFile)
		if err := errors.Join(os.WriteFile(sourcePath, []byte(strings.Replace(pythonSource, "a - b", "a "+operator+" b", 1)), 0o644), os.Chtimes(sourcePath, time.Unix(1e9, 0), time.Unix(1e9, 0))); err != nil {
			t.Fatal(err)
		}
		if run := runTests(t, runner.ForCheckout(checkout), RunOptions{}); run.Failed != (operator == "-") {
			t.Errorf("with %s, Failed = %v; output:\n%s", operator, run.Failed, run.Output)
		}
	}
	if requestCount != 2 {
		t.Errorf("requestCount = %d, expected one denial and one approval", requestCount)
	}
}

func TestDerivedCommands(t *testing.T) {
	t.Parallel()
	repo := gittest.NewRepo(t, map[string]string{"test/a.js": "it('a', () => {})\n", "tests/test_a.py": "def a(): pass\n",
		"package.json": `{"scripts": {"pretest": "eslint . && tsc", "test": "npm run unit && tsd", "unit": "mocha -r ts test/", "built": "mocha dist", "loop": "npm run loop"}}`})
	for command, expected := range map[string]string{
		"go vet ./... && A='b c' go test -race -run X -tags a ./... -args -v": "true && A='b c' go test -race -tags a m -vet=off -count=1 '-run=^(a)$' -args -v",
		"make generate && go test ./... && make lint":                         "make generate && go test m -vet=off -count=1 '-run=^(a)$' && true",
		"uv run python -m pytest -q tests -m 'not slow'":                      "uv run python -m pytest -q -m 'not slow' ./tests/test_a.py::a",
		"cargo test --workspace -- --nocapture":                               "cargo test --workspace -- --nocapture a",
		"npm test":                                                            "mocha '--grep=(a)$' -r ts ./test/a.js\n) && true",
		"yarn built":                                                          "mocha '--grep=(a)$' dist",
		"npm run loop":                                                        "", "npm run test --workspaces": "", "go test ./... | tee log": "", "go test ./... && pytest": "",
		"docker run image pytest": "", "make test": "", "cd $HOME && go test": "", "go test || true": "", "'": "",
	} {
		plan := runPlan{invocation: parseInvocation(repo.Root, command), root: repo.Root, testIndex: &testIndex{repo: repo, locations: map[string]TestLocation{}}}
		if plan.invocation == nil || expected == "" {
			if plan.invocation != nil || expected != "" {
				t.Errorf("%s: invocation = %+v, expected %q", command, plan.invocation, expected)
			}
			continue
		}
		if plan.Tests = []TestResult{{Suite: "m", Name: "a"}}; plan.invocation.framework == Pytest {
			plan.Tests[0].Suite = "tests.test_a"
		}
		if derived, err := plan.buildCommand(); err != nil || !strings.Contains(derived, expected) || strings.Contains(derived, "eslint") {
			t.Errorf("%s: derived command = %q, error = %v; expected %q in it", command, derived, err, expected)
		}
	}
}
