package faultloc

import (
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/tools"
)

func localizeFailures(t *testing.T, repo *gitops.Repo, command string) *Result {
	t.Helper()
	verifier := verify.Verifier{Check: &verify.Check{Command: command}, Repo: repo, Workspace: tools.NewWorkspace(repo, tools.Options{})}
	runner, err := verifier.NewTestRunner(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	run, err := runner.RunTests(t.Context(), verify.RunOptions{})
	if err != nil || !run.Failed {
		t.Fatalf("run = %+v, error = %v; expected a failure", run, err)
	}
	result, err := Localize(t.Context(), runner, Request{Run: run})
	if err != nil || len(result.Suspects) == 0 {
		t.Fatalf("result = %+v, error = %v; output:\n%s", result, err, run.Output)
	}
	return result
}

// In each project the test calls total, which reaches the fault in discount only for a large quantity.
func TestRanksTheFaultyLine(t *testing.T) {
	for tool, c := range map[string]struct {
		command, path          string
		line, closingLineCount int
		files                  map[string]string
	}{
		"go": {"go test ./...", "shop.go", 4, 1, map[string]string{"go.mod": "module shop\n",
			"shop.go": "package shop\n\nfunc discount(price int) int {\n\treturn price + 5\n}\n\nfunc total(count int) int {\n\tprice := count * 10\n\tif count > 9 {\n\t\treturn discount(price)\n\t}\n\treturn price\n}\n",
			"shop_test.go": "package shop\nimport \"testing\"\nfunc TestSmall(t *testing.T) { total(1) }\nfunc TestMedium(t *testing.T) { total(5) }\n" +
				"func TestLarge(t *testing.T) {\n\tif actual := total(10); actual != 95 {\n\t\tt.Errorf(\"total(10) = %d, want 95\", actual)\n\t}\n}\n"}},
		"python3": {"python3 -m unittest", "shop.py", 2, 0, map[string]string{
			"shop.py": "def discount(price):\r\n    return price + 5\r\n\r\ndef total(count):\r\n    price = count * 10\r\n    if count > 9:\r\n        return discount(price)\r\n    return price\r\n",
			"test_shop.py": "import unittest\nfrom shop import total\nclass Shop(unittest.TestCase):\n    def test_small(self): total(1)\n    def test_medium(self): total(5)\n" +
				"    def test_large(self):\n        self.assertEqual(total(10), 95)\n"}},
		"node": {"node --test", "shop.mjs", 2, 1, map[string]string{
			"shop.mjs": "function discount(price) {\n  return price + 5;\n}\nexport function total(count) {\n  const price = count * 10;\n  if (count > 9) {\n    return discount(price);\n  }\n  return price;\n}\n",
			"shop.test.mjs": "import test from 'node:test';\nimport assert from 'node:assert';\nimport { total } from './shop.mjs';\ntest('small', () => { total(1); });\ntest('medium', () => { total(5); });\n" +
				"test('large', () => {\n  assert.strictEqual(total(10), 95);\n});\n"}},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			gittest.RequireTool(t, tool)
			result := localizeFailures(t, gittest.NewRepo(t, c.files), c.command)
			// The condition and the call that lead to the fault explain the outcomes as well as it does.
			if !slices.ContainsFunc(result.ListLines()[:3], func(line Line) bool { return line.Path == c.path && line.Number == c.line }) {
				t.Errorf("suspects = %+v, expected %s:%d among the first 3 lines", result.Suspects, c.path, c.line)
			}
			index := slices.IndexFunc(result.Suspects, func(s Suspect) bool { return s.Name == "discount" })
			if index < 0 || !strings.HasPrefix(result.Suspects[index].Reason, "run by 1 of 1 failing and 0 of 2 passing tests") {
				t.Errorf("suspects = %+v, expected the coverage of discount as its reason", result.Suspects)
			}
			if !slices.Contains(result.ExecutedLines[c.path], c.line) || slices.Contains(result.ExecutedLines[c.path], strings.Count(c.files[c.path], "\n")-c.closingLineCount) {
				t.Errorf("executed lines = %v", result.ExecutedLines)
			}
			if f := result.Failures[0]; len(result.Failures) != 1 || f.AssertionLine != 7 || !strings.Contains(f.Assertion, "95") ||
				!strings.Contains(f.Definition, f.Assertion) || f.Expected != "95" || f.Actual != "105" {
				t.Errorf("failures = %+v", result.Failures)
			}
		})
	}
}

func TestChangesSeparateEqualCoverage(t *testing.T) {
	t.Parallel()
	gittest.RequireTool(t, "python3")
	const source = "def first(a):\n    return a + 1\n\ndef second(a):\n    return a + 2\n\ndef third(a):\n    return a + 3\n"
	repo := gittest.NewRepo(t, map[string]string{"é steps/__init__.py": source,
		"test_a.py": "import unittest, importlib\nm = importlib.import_module('é steps')\nclass A(unittest.TestCase):\n    def test_all(self): self.assertEqual(m.first(m.second(m.third(0))), 0)\n"})
	listNames := func() (names string) {
		for _, suspect := range localizeFailures(t, repo, "python3 -m unittest test_a").Suspects {
			names += suspect.Name + strings.Repeat("*", strings.Count(suspect.Reason, "change")) + " "
		}
		return names
	}
	if names := listNames(); names != "first second third " {
		t.Errorf("after the root commit, suspects = %s", names)
	}
	committed := strings.Replace(source, "+ 2", "+ 20", 1)
	gittest.WriteFile(t, repo, "é steps/__init__.py", committed)
	gittest.RunGit(t, repo, "commit", "-am", "Change second")
	gittest.WriteFile(t, repo, "é steps/__init__.py", strings.Replace(committed, "+ 3", "+ 30", 1))
	if names := listNames(); names != "third* second* first " {
		t.Errorf("after changes, suspects = %s", names)
	}
}

func TestWithoutCoverage(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"src/lib.rs":    "pub fn unused() -> i32 {\n    0\n}\npub fn total(a: i32) -> i32 {\n    scale(a)\n}\nfn scale(a: i32) -> i32 {\n    a / 0\n}\n",
		"tests/shop.rs": "#[test]\nfn large() {\n    assert_eq!(total(1), 2);\n}\n",
		"assertion.log": "test large ... FAILED\n---- large stdout ----\nthread 'large' panicked at tests/shop.rs:3:5:\n  left: 1\n right: 2\n",
		"panic.log":     "test large ... FAILED\n---- large stdout ----\nthread 'large' panicked at src/lib.rs:8:5:\nattempt to divide by zero\n",
		"build.log":     "src/lib.rs:2:5: mismatched types\n",
	}
	for log, expected := range map[string][]string{"assertion.log": {"total", "scale"}, "panic.log": {"scale", "total"}, "build.log": {"unused"}} {
		var names []string
		for _, suspect := range localizeFailures(t, gittest.NewRepo(t, files), "cat "+log+"; exit 1").Suspects {
			names = append(names, suspect.Name)
		}
		if !slices.Equal(names, expected) {
			t.Errorf("%s: suspects = %v, expected %v", log, names, expected)
		}
	}
}

var valueSamples = []string{
	"t.py:3: in test_a\n    assert f() == x\nE   assert 1 == 2\nE    +  where 1 = f()",
	"    self.assertEqual(f(), 2)\nAssertionError: 1 != 2",
	"org.opentest4j.AssertionFailedError: expected: <2> but was: <1>",
	"assertion `left == right` failed\n  left: 1\n right: 2",
	"    expect(received).toBe(expected) // Object.is equality\n\n    Expected: 2\n    Received: 1\n\n    > 3 | expect(a == b)",
	"  code: 'ERR_ASSERTION'\n  expected: 2\n  actual: 1\n",
	"\tError:  \tNot equal: \n\t        \texpected: 2\n\t        \tactual  : 1\n",
	"AssertionError: expected 1 to be 2 // Object.is equality",
	"      AssertionError [ERR_ASSERTION]: 1 == 2\n",
	"    a_test.go:3: expected 2, but got 1\n",
	"    a_test.go:3: Expected:\n 2\nGot:\n 1\n",
	"    a_test.go:3: got 1, want 2\n",
	"    a_test.go:3: Add(1, 1) = 1; want 2\n",
}

func TestParseValues(t *testing.T) {
	for _, output := range valueSamples {
		if expected, actual := parseValues(output); expected != "2" || actual != "1" {
			t.Errorf("parseValues(%q) = %q, %q", output, expected, actual)
		}
	}
	for _, output := range []string{"Traceback:\n    a == b\nKeyError: 'a'", "a_test.go:3: expected no default value in usage, got \"a\"",
		"      + expected - actual\n\n       [\n      -  1\n      +  2\n       ]", "Expected: [\nReceived: [\n"} {
		if expected, actual := parseValues(output); expected+actual != "" {
			t.Errorf("parseValues(%q) = %q, %q; expected no values", output, expected, actual)
		}
	}
}

func FuzzParseValues(f *testing.F) {
	for _, output := range valueSamples {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		if expected, actual := parseValues(output); strings.Contains(expected+actual, "\n") {
			t.Errorf("parseValues(%q) = %q, %q; expected single lines", output, expected, actual)
		}
	})
}

func TestDocstringLinesAreNoSuspects(t *testing.T) {
	gittest.RequireTool(t, "python3")
	result := localizeFailures(t, gittest.NewRepo(t, map[string]string{
		"shop.py":      "def total(count):\n    \"\"\"Return the total.\n\n    >>> total(0)\n    \"\"\"\n    return 1 / count\n",
		"test_shop.py": "import unittest\nfrom shop import total\nclass Shop(unittest.TestCase):\n    def test_total(self): total(0)\n",
	}), "python3 -m unittest")
	if lines := result.ListLines(); lines[0].Number != 6 || slices.ContainsFunc(lines, func(line Line) bool { return line.Number >= 2 && line.Number <= 5 }) {
		t.Errorf("lines = %+v, expected line 6 first and none of the docstring", lines)
	}
}
