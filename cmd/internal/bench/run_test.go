package bench

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"miniclaude/gitops/gittest"
)

// newShellAgentSettings returns settings for an agent that runs script with the prompt as $1.
func newShellAgentSettings(t *testing.T, script string, events bool) Settings {
	t.Helper()
	gittest.RequireTool(t, "sh")
	return Settings{Agent: Agent{Command: []string{"sh", "-c", script, "sh", "{prompt}"}, EmitsEvents: events}, TimeoutSeconds: 60}
}

func openTestRun(t *testing.T, directory string, settings Settings) *Run {
	t.Helper()
	run, err := OpenRun(directory, settings, runUnsandboxed, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(run.Close)
	return run
}

func runTestTask(t *testing.T, run *Run, task Task) Result {
	t.Helper()
	if program := task.FindMissingProgram(); program != "" {
		gittest.SkipOutsideCI(t, program+" is not installed")
	}
	result, err := run.RunTask(t.Context(), task)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

const fixParityScript = `printf 'def is_even(n):\n    return n %% 2 == 0\n' >parity.py`

func TestAgentReceivesPromptAndCleanRepositoryWithoutHiddenTests(t *testing.T) {
	run := openTestRun(t, t.TempDir(), newShellAgentSettings(t, `echo "$1"; git ls-files; git status --short; ls -A ..`, false))
	task := loadTestTasks(t, SetOpen, "python-fix-1")[0]
	task.Prompt = "$(touch x) `y` 'z' {model}"
	if result := runTestTask(t, run, task); result.Solved || result.FailureReason != "the hidden tests fail" {
		t.Errorf("unexpected result %+v", result)
	}
	stdout, _ := os.ReadFile(filepath.Join(run.Directory, "open", "python-fix-1.out"))
	if expected := task.Prompt + "\nparity.py\nproject\n"; string(stdout) != expected {
		t.Errorf("the agent printed %q, expected %q", stdout, expected)
	}
}

func TestSubmissionIsGradedAfterTimeout(t *testing.T) {
	settings := newShellAgentSettings(t, fixParityScript+"; trap '' INT; sleep 600", false)
	settings.TimeoutSeconds = 1
	result := runTestTask(t, openTestRun(t, t.TempDir(), settings), loadTestTasks(t, SetOpen, "python-fix-1")[0])
	if !result.Solved || !result.TimedOut || result.Seconds != 1 {
		t.Errorf("unexpected result %+v", result)
	}
}

func TestEventsAreCountedAndLastReplyIsTheAnswer(t *testing.T) {
	const events = `cat <<'END'
{"kind":"reply","text":"keepText?","calls":[{"name":"read_file","arguments":{}}],"usage":{"prompt":100,"reply":10}}
{"kind":"result","text":"fetchText"}
{"kind":"repair","failed":true}
{"kind":"repair"}
{"kind":"loop"}
{"kind":"reply","text":"It is discard.","usage":{"prompt":200,"reply":5}}
{"kind":"reply","text":"cut
END`
	task := loadTestTasks(t, SetOpen, "js-find-1")[0]
	run := openTestRun(t, t.TempDir(), newShellAgentSettings(t, events, true))
	result := runTestTask(t, run, task)
	expected := Counts{Requests: 2, PromptTokens: 300, ReplyTokens: 15, Calls: 1, RepairedCalls: 1, InvalidCalls: 1, Loops: 1}
	if !result.Solved || result.Counts != expected {
		t.Errorf("unexpected result %+v", result)
	}
}

func TestMissingReplyFailsWhenNoCallIsExpected(t *testing.T) {
	run := openTestRun(t, t.TempDir(), newShellAgentSettings(t, "true", true))
	if result := runTestTask(t, run, loadTestTasks(t, SetTools, "none-thanks")[0]); result.Solved {
		t.Errorf("unexpected result %+v", result)
	}
}

func TestRunResumesOnlyWithSameSettings(t *testing.T) {
	directory, settings := t.TempDir(), newShellAgentSettings(t, "echo discard", false)
	tasks := loadTestTasks(t, SetOpen, "js-find-1", "go-find-2")
	first := openTestRun(t, directory, settings)
	runTestTask(t, first, tasks[0])
	if _, err := OpenRun(directory, settings, runUnsandboxed, false); err == nil || !strings.Contains(err.Error(), "another benchmark is running") {
		t.Errorf("second run in the same directory: error = %v, expected a lock error", err)
	}
	first.Close()

	other := settings
	other.Agent.Model = "other"
	if _, err := OpenRun(directory, other, runUnsandboxed, false); err == nil || !strings.Contains(err.Error(), "--fresh") {
		t.Errorf("changed settings: error = %v, expected it to mention --fresh", err)
	}
	fresh, err := OpenRun(directory, other, runUnsandboxed, true)
	if err != nil || fresh.HasResult(tasks[0].Name) {
		t.Fatalf("run with discarded results: error = %v, expected no error and no results", err)
	}
	fresh.Close()

	resumed := openTestRun(t, directory, settings)
	if !resumed.HasResult(tasks[0].Name) || resumed.HasResult(tasks[1].Name) || !resumed.BuildReport(ListTaskNames(tasks)).Results[0].Solved {
		t.Errorf("resumed with %+v", resumed.BuildReport(ListTaskNames(tasks)))
	}
}

func TestStartupErrorsAndCancellationAreNotScored(t *testing.T) {
	task := loadTestTasks(t, SetOpen, "js-find-1")[0]
	unreachable := openTestRun(t, t.TempDir(), newShellAgentSettings(t, "echo no server >&2; exit 3", true))
	if _, err := unreachable.RunTask(t.Context(), task); err == nil || !strings.Contains(err.Error(), "no server") || unreachable.HasResult(task.Name) {
		t.Errorf("unreachable server: error = %v, expected the agent's stderr and no result", err)
	}
	broken := openTestRun(t, t.TempDir(), newShellAgentSettings(t, "echo unknown flag; exit 1", false))
	if err := broken.WarmUpAgent(t.Context(), time.Minute); err == nil || !strings.Contains(err.Error(), "unknown flag") {
		t.Errorf("invalid command line: error = %v, expected the agent's output", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(300*time.Millisecond, cancel)
	interrupted := openTestRun(t, t.TempDir(), newShellAgentSettings(t, "exec sleep 600", false))
	if _, err := interrupted.RunTask(ctx, task); !errors.Is(err, context.Canceled) || interrupted.HasResult(task.Name) {
		t.Errorf("cancelled run: error = %v, expected context.Canceled and no result", err)
	}
}

func TestTableDividesTotalTimeBySolvedCount(t *testing.T) {
	report := Report{Settings: Settings{Agent: Agent{EmitsEvents: true}}, Results: []Result{
		{Language: "go", Kind: "fix", Level: "1", Solved: true, Seconds: 10, Counts: Counts{PromptTokens: 7, ReplyTokens: 2}},
		{Language: "js", Kind: "fix", Level: "1", TimedOut: true, Seconds: 50, Counts: Counts{PromptTokens: 1, InvalidCalls: 3, Loops: 1}},
	}}
	_, rows := report.BuildTable()
	expected := [][]string{
		strings.Fields("go 1/1 0 10 10 7 2 0 0"),
		strings.Fields("js 0/1 1 50 - 1 0 3 1"),
		strings.Fields("fix 1/2 1 60 60 8 2 3 1"),
		append([]string{"level 1"}, strings.Fields("1/2 1 60 60 8 2 3 1")...),
		strings.Fields("all 1/2 1 60 60 8 2 3 1"),
	}
	if !slices.EqualFunc(rows, expected, slices.Equal) {
		t.Errorf("rows = %q, expected %q", rows, expected)
	}
}
