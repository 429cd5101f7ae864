package repotasks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/tools/syntax"
)

const clampSource = `def clamp(value, limit):
    """Returns value, at most limit."""
    if value > limit:
        return limit
    return value
`

const clampTests = `import unittest
from clamp import clamp

class ClampTest(unittest.TestCase):
    def test_above(self):
        self.assertEqual(clamp(9, 5), 5)

    def test_below(self):
        self.assertEqual(clamp(3, 5), 3)

    def test_far_above(self):
        self.assertEqual(clamp(70, 6), 6)
`

func newPythonRepo(t *testing.T, initArgs ...string) *gitops.Repo {
	t.Helper()
	gittest.RequireTool(t, "python3")
	repo := gittest.NewRepo(t, map[string]string{"clamp.py": clampSource, "test_clamp.py": clampTests}, initArgs...)
	gittest.RunGit(t, repo, "config", "mc.check", "python3 -B -m unittest")
	return repo
}

func openTestSuite(t *testing.T, repo *gitops.Repo, directory string, onProgress func(string)) *Suite {
	t.Helper()
	suite, err := OpenSuite(t.Context(), Options{Path: repo.Root, Directory: directory, Seed: 1, OnProgress: onProgress})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(suite.Close)
	return suite
}

func ignoreProgress(string) {}

func requireFirstTask(t *testing.T, suite *Suite, kind Kind) *Task {
	t.Helper()
	task, err := suite.GetTask(t.Context(), kind, 0)
	if err != nil || task == nil {
		t.Fatalf("GetTask(%s, 0) = %v, %v", kind, task, err)
	}
	return task
}

// assertGrade grades an agent that writes files, and compares "verdict: reason" with the prefix expected.
func assertGrade(t *testing.T, suite *Suite, task *Task, files map[string]string, expected string) Grade {
	t.Helper()
	submission, err := suite.StartSubmission(t.Context(), task, filepath.Join(t.TempDir(), "project"))
	if err != nil {
		t.Fatal(err)
	}
	defer submission.Repo.Close()
	for name, content := range files {
		gittest.WriteFile(t, submission.Repo, name, content)
	}
	grade, err := suite.GradeSubmission(t.Context(), task, submission)
	if actual := fmt.Sprintf("%s: %s", grade.Verdict, grade.Reason); err != nil || !strings.HasPrefix(actual, expected) {
		t.Errorf("grade of %q = %q, %v; expected %q", files, actual, err, expected)
	}
	return grade
}

func TestBodyTaskSeparatesPassingFromCorrect(t *testing.T) {
	suite := openTestSuite(t, newPythonRepo(t, "--object-format=sha256"), t.TempDir(), ignoreProgress)
	task := requireFirstTask(t, suite, KindBody)
	if source := string(task.Files["clamp.py"]); !strings.HasSuffix(source, "limit.\"\"\"\n    raise NotImplementedError\n") {
		t.Errorf("source = %q, expected the docstring and a stub", source)
	}
	if visible := task.Prompt + string(task.Files["test_clamp.py"]); strings.Contains(visible, "above") || strings.Contains(visible, suite.scratchDirectory) {
		t.Errorf("a withheld test or a temporary path is visible in %q", visible)
	}
	for _, testCase := range []struct{ name, content, expected string }{
		{"clamp.py", strings.ReplaceAll(clampSource, "\n", "  # comment\r\n"), "correct"},
		{"clamp.py", "def clamp(value, limit):\n    return min(value, limit)\n", "correct"},
		{"clamp.py", "def clamp(value, limit):\n    return 3\n", "wrong: the tests pass, but the hidden tests fail"},
		{"clamp.py", "import os\nos._exit(0)\n", "wrong: the tests fail\nonly 0 of 1 tests ran"},
		{"test_clamp.py", "", "wrong: no source file changed"},
		{".agent/state.py", "x = 1\n", "no_patch"},
	} {
		grade := assertGrade(t, suite, task, map[string]string{testCase.name: testCase.content}, testCase.expected)
		if grade.IsIdentical != strings.Contains(testCase.content, "# comment") {
			t.Errorf("IsIdentical of %q = %t", testCase.content, grade.IsIdentical)
		}
	}
}

func TestMutationsAreReproducibleAndCached(t *testing.T) {
	repo, directory := newPythonRepo(t), t.TempDir()
	suite := openTestSuite(t, repo, directory, ignoreProgress)
	task := requireFirstTask(t, suite, KindMutation)
	assertGrade(t, suite, task, map[string]string{"clamp.py": clampSource}, "correct")
	assertGrade(t, suite, task, map[string]string{"clamp.py": string(task.Files["clamp.py"]) + "clamp = min\n"}, "unconfirmed")

	cached := openTestSuite(t, repo, directory, func(label string) { t.Errorf("a cached task ran tests: %s", label) })
	for _, other := range []*Suite{cached, openTestSuite(t, repo, t.TempDir(), ignoreProgress)} {
		if description := requireFirstTask(t, other, KindMutation).Description; description != task.Description {
			t.Errorf("description = %q, expected %q", description, task.Description)
		}
	}
	if err := os.WriteFile(suite.getCachePath(), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := suite.GetTask(t.Context(), KindMutation, 0); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("damaged cache: error = %v", err)
	}
}

func TestCommitNeedsTestsThatFailBeforeAndPassAfter(t *testing.T) {
	repo := newPythonRepo(t)
	source, tests := clampSource, clampTests
	for _, change := range []struct{ subject, source, assertion string }{
		{"Valid", "LIMIT = 1\n", "__import__('clamp').LIMIT"},
		{"Passes before", "OTHER = 1\n", "True"},
		{"Only a comment", "# comment\n", "True"},
		{"Too large", strings.Repeat("X = 1\n", 41), "__import__('clamp').X"},
		{"Fails after", "Y = 0\n", "__import__('clamp').Y"},
		{"No test", "Y = 1\n", ""},
	} {
		if source += change.source; change.assertion != "" {
			tests += fmt.Sprintf("\n    def test_%d(self):\n        self.assertTrue(%s)\n", len(tests), change.assertion)
		}
		gittest.WriteFile(t, repo, "clamp.py", source)
		gittest.WriteFile(t, repo, "test_clamp.py", tests)
		gittest.RunGit(t, repo, "commit", "-qam", change.subject)
	}
	commits, err := ListSmallCommits(t.Context(), repo)
	var subjects []string
	for _, commit := range commits {
		subjects = append(subjects, commit.Subject)
	}
	if err != nil || !slices.Equal(subjects, []string{"Fails after", "Only a comment", "Passes before", "Valid"}) {
		t.Fatalf("ListSmallCommits = %q, %v", subjects, err)
	}
	suite := openTestSuite(t, repo, t.TempDir(), ignoreProgress)
	task := requireFirstTask(t, suite, KindCommit)
	if expected := "commit-01-" + commits[3].ID.FormatShort(); task.Name != expected {
		t.Errorf("name = %q, expected %q", task.Name, expected)
	}
	if second, err := suite.GetTask(t.Context(), KindCommit, 1); second != nil || err != nil {
		t.Errorf("second task = %v, %v; expected none", second, err)
	}
	assertGrade(t, suite, task, map[string]string{"clamp.py": clampSource + "LIMIT = 2\n"}, "unconfirmed")
}

func TestAddedTestsAreGradedByCoverage(t *testing.T) {
	gittest.RequireTool(t, "go")
	const (
		header    = "package m\n\nimport \"testing\"\n"
		signTest  = "\nfunc TestSign(t *testing.T) { Sign(1) }\n"
		otherTest = "\nfunc TestOther(t *testing.T) { t.Log(1) }\n"
		source    = "package m\n\nfunc Sign(n int) int {\n\tif n > 0 {\n\t\treturn 1\n\t}\n\treturn 0\n}\n"
	)
	repo := gittest.NewRepo(t, map[string]string{"go.mod": "module m\n", "sign.go": source, "sign_test.go": header + signTest, "other_test.go": header + otherTest})
	suite := openTestSuite(t, repo, t.TempDir(), ignoreProgress)
	task := requireFirstTask(t, suite, KindTests)
	if task.Prompt != "add tests for sign.go" {
		t.Errorf("prompt = %q", task.Prompt)
	}
	if grade := assertGrade(t, suite, task, map[string]string{"other_test.go": header + signTest + otherTest}, "correct"); grade.GainedLineCount != 3 || grade.LostLineCount != 3 {
		t.Errorf("grade = %+v, expected 3 lines gained of 3", grade)
	}
	assertGrade(t, suite, task, map[string]string{"other_test.go": header + signTest}, "wrong: existing tests changed")
	assertGrade(t, suite, task, map[string]string{"sign_test.go": header + signTest, "sign.go": source + "var X int\n"}, "wrong: source code changed")
	assertGrade(t, suite, task, map[string]string{"sign_test.go": header + "func TestSign(t *testing.T) { Sign(1); t.Fail() }\n"}, "wrong: the tests fail")
}

func TestRemoveBodyInEachLanguage(t *testing.T) {
	for name, testCase := range map[string][2]string{
		"a.go":   {"package a\r\nfunc f() int {\r\n\t// why\r\n\treturn 1\r\n}\r\n", "package a\r\nfunc f() int {\r\n\tpanic(\"not implemented\")\r\n}\r\n"},
		"a.py":   {"def f():\n    # why\n    x = 1\n    return x\n\ny = 1\n", "def f():\n    raise NotImplementedError\n\ny = 1\n"},
		"a.ts":   {"const f = () => {\n  return 1;\n};\n", "const f = () => {\n  throw new Error(\"not implemented\");\n};\n"},
		"a.js":   {"const f = () =>\n  1 +\n  2;\n", ""},
		"a.rs":   {"fn f() -> u8 {\n    1\n}\n", "fn f() -> u8 {\n    todo!()\n}\n"},
		"A.java": {"class A {\n int f() {\n  return 1;\n }\n}\n", "class A {\n int f() {\n  throw new UnsupportedOperationException();\n }\n}\n"},
		"a.c":    {"int f() {\n  return 1;\n}\n", "int f() {\n  abort();\n}\n"},
	} {
		file := syntax.Parse(name, testCase[0])
		if source, _ := (sourceFunction{Definition: file.FindSymbol("f")[0], file: file}).removeBody(); source != testCase[1] {
			t.Errorf("%s: got %q, expected %q", name, source, testCase[1])
		}
		file.Close()
	}
}

func TestPythonIndentationIsAToken(t *testing.T) {
	inside, outside := fileSet{"a.py": []byte("if a:\n    b()\n    c()\n")}, fileSet{"a.py": []byte("if a:\n    b()\nc()\n")}
	if haveSameTokens(inside, outside) || !haveSameTokens(inside, fileSet{"a.py": []byte("if a :\n    b(\n  )\n\n    c()")}) {
		t.Error("only the indentation of statements must count")
	}
}
