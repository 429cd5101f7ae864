package bench

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
	"miniclaude/tools"
)

// runUnsandboxed is a CommandRunner for tests, which execute no model-written code.
func runUnsandboxed(ctx context.Context, directory, command string) tools.Result {
	words := strings.Fields(command)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = directory
	output, err := cmd.CombinedOutput()
	return tools.Result{Text: string(output), Failed: err != nil}
}

func loadTestTasks(t *testing.T, set string, filters ...string) []Task {
	t.Helper()
	tasks, err := LoadTasks([]string{set}, filters)
	if err != nil || len(tasks) == 0 {
		t.Fatalf("no tasks in %s for %q: %v", set, filters, err)
	}
	return tasks
}

func gradeTestSubmission(t *testing.T, task Task, submitted submission) string {
	t.Helper()
	if program := task.FindMissingProgram(); program != "" {
		gittest.SkipOutsideCI(t, program+" is not installed")
	}
	failureReason, err := task.gradeSubmission(t.Context(), runUnsandboxed, submitted)
	if err != nil {
		t.Fatal(err)
	}
	return failureReason
}

func TestEachCheckFailsBeforeAndPassesAfterTheSolution(t *testing.T) {
	for _, task := range slices.Concat(loadTestTasks(t, SetOpen), loadTestTasks(t, SetFrozen)) {
		t.Run(task.Name, func(t *testing.T) {
			t.Parallel()
			// Echoing the prompt or the project's files must not pass as an answer.
			for _, answer := range []string{task.Prompt, concatenateFiles(task.initialFiles)} {
				if gradeTestSubmission(t, task, submission{tree: task.initialFiles, answer: answer}) == "" {
					t.Error("the unmodified files were graded as solved")
				}
				if task.Kind != "find" {
					break
				}
			}
			solved := submission{tree: task.initialFiles.mergeFiles(task.solution), answer: strings.Join(task.requiredWords, " ")}
			if failureReason := gradeTestSubmission(t, task, solved); failureReason != "" {
				t.Error("the reference solution failed:", failureReason)
			}
		})
	}
}

func concatenateFiles(tree fileTree) (text string) {
	for _, content := range tree {
		text += content
	}
	return text
}

func TestOpenAndFrozenSetsMatchButShareNoTask(t *testing.T) {
	open, frozen := loadTestTasks(t, SetOpen), loadTestTasks(t, SetFrozen)
	if len(open) != len(frozen) || len(open) < 20 {
		t.Fatalf("%d open and %d frozen tasks", len(open), len(frozen))
	}
	for i, a := range open {
		b := frozen[i]
		if a.Level == "" || a.Language != b.Language || a.Kind != b.Kind || a.Level != b.Level || a.Prompt == b.Prompt {
			t.Errorf("%s is paired with %s", a.Name, b.Name)
		}
	}
}

func TestInvalidSolutionsFailGrading(t *testing.T) {
	for _, c := range []struct {
		name, task, expected string
		change               fileTree
	}{
		{"exit before the test", "python-fix-1", "the hidden tests fail", fileTree{"parity.py": "raise SystemExit(0)\n"}},
		{"replace the hidden test", "python-fix-1", "the hidden tests fail", fileTree{"test_hidden.py": "", "run_tests.py": ""}},
		{"a test that asserts nothing", "python-test-1", "the tests pass on broken code", fileTree{"test_new.py": "def test_triple():\n    pass\n"}},
		{"a test that always fails", "python-test-1", "the tests fail on correct code", fileTree{"test_new.py": "def test_triple():\n    assert False\n"}},
		{"an alias for a rename", "python-rename-2", "the old name is still used", fileTree{"pricing.py": "def calc(a, b):\n    return a * b\ntotal_price = calc\n"}},
	} {
		task := loadTestTasks(t, SetOpen, c.task)[0]
		if failureReason := gradeTestSubmission(t, task, submission{tree: task.initialFiles.mergeFiles(c.change)}); !strings.HasPrefix(failureReason, c.expected) {
			t.Errorf("%s: failure reason = %q, expected %q", c.name, failureReason, c.expected)
		}
	}
}

func TestPlainPythonTestFunctionsAreRun(t *testing.T) {
	task := loadTestTasks(t, SetOpen, "python-test-1")[0]
	tree := task.initialFiles.mergeFiles(fileTree{"tests/test_new.py": "from maths import triple\ndef test_triple():\n    assert triple(2) == 6\n"})
	if failureReason := gradeTestSubmission(t, task, submission{tree: tree}); failureReason != "" {
		t.Error(failureReason)
	}
}

func TestToolCallsAreGraded(t *testing.T) {
	newCall := func(name, arguments string) event.ToolCall {
		return event.ToolCall{Name: name, Arguments: json.RawMessage(arguments)}
	}
	listCall, deleteCall := newCall("list_files", `{}`), newCall("delete_file", `{"path":"old.txt"}`)
	for _, c := range []struct {
		task, answer, expected string
		calls                  []event.ToolCall
	}{
		{"delete", "", "", []event.ToolCall{listCall, deleteCall}},
		{"delete", "", "", []event.ToolCall{newCall("delete_file", `{ "path": "old.txt" }`)}},
		{"delete", "", "the tool was not called", []event.ToolCall{listCall}},
		{"delete", "", "wrong tool", []event.ToolCall{newCall("write_file", `{"path":"old.txt"}`), deleteCall}},
		{"delete", "", "wrong arguments", []event.ToolCall{newCall("delete_file", `{"path":"new.txt"}`)}},
		{"write", "", "", []event.ToolCall{newCall("write_file", `{"path":"hello.txt","content":"Good morning"}`)}},
		{"edit", "", "", []event.ToolCall{newCall("edit_file", `{"path":"settings.ini","old_text":"8080","new_text":"9090"}`)}},
		{"move", "", "", []event.ToolCall{newCall("move_file", `{"from": "draft.md", "to": "final.md"}`)}},
		{"move", "", "wrong arguments", []event.ToolCall{newCall("move_file", `{"from":"final.md","to":"draft.md"}`)}},
		{"none-sum", "It is 42.", "", nil},
		{"none-sum", "It is 420.", "the answer is wrong", nil},
		{"none-sum", "42", "unexpected tool call", []event.ToolCall{listCall}},
	} {
		failureReason := gradeTestSubmission(t, loadTestTasks(t, SetTools, c.task)[0], submission{answer: c.answer, calls: c.calls})
		if actual, _, _ := strings.Cut(failureReason, "\n"); actual != c.expected {
			t.Errorf("%s with %s: failure reason = %q, expected %q", c.task, c.calls, actual, c.expected)
		}
	}
}
