package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/subprocess"
	"miniclaude/tools/textedit"
)

// Agent is a command line that performs one task in its working directory.
type Agent struct {
	// Command is the argv, with the placeholders {prompt}, {model}, {endpoint} and {check}. It is not passed to a shell.
	Command      []string `json:"command"`
	Model        string   `json:"model"`
	Endpoint     string   `json:"endpoint"`
	CheckCommand string   `json:"-"`

	// EmitsEvents is true if stdout consists of event.Event lines. Otherwise all of stdout is the answer.
	EmitsEvents bool `json:"events"`

	Env []string `json:"-"` // added to its environment
}

// Counts contains the statistics derived from an agent's events.
type Counts struct {
	Requests      int `json:"requests"`
	PromptTokens  int `json:"prompt_tokens"`
	ReplyTokens   int `json:"reply_tokens"`
	Calls         int `json:"calls"`
	RepairedCalls int `json:"repaired_calls"`
	InvalidCalls  int `json:"invalid_calls"`
	Loops         int `json:"loops"`
}

// processResult is the outcome of one agent process.
type processResult struct {
	stdout, stderr []byte
	elapsed        time.Duration
	exitCode       int
	timedOut       bool
}

// runProcess runs the agent in directory, and kills it and its descendants after timeout.
// Output is streamed to transcriptPrefix+".out" and transcriptPrefix+".err".
func (a Agent) runProcess(ctx context.Context, directory, prompt, transcriptPrefix string, timeout time.Duration) (processResult, error) {
	placeholders := strings.NewReplacer("{prompt}", prompt, "{model}", a.Model, "{endpoint}", a.Endpoint, "{check}", a.CheckCommand)
	argv := make([]string, len(a.Command))
	for i, argument := range a.Command {
		argv[i] = placeholders.Replace(argument)
	}
	stdout, err := os.Create(transcriptPrefix + ".out")
	if err != nil {
		return processResult{}, err
	}
	defer stdout.Close()
	stderr, err := os.Create(transcriptPrefix + ".err")
	if err != nil {
		return processResult{}, err
	}
	defer stderr.Close()

	timeoutContext, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(timeoutContext, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = directory, stdout, stderr
	cmd.Env = slices.Concat(gitops.GetSubprocessEnv(), []string{"PWD=" + directory}, a.Env)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // lets the agent terminate its subprocesses
	startTime := time.Now()
	if err := subprocess.StartIsolated(cmd); err != nil {
		return processResult{}, fmt.Errorf("cannot start the agent: %w", err)
	}
	_ = cmd.Wait() // the exit code is recorded below; the submission is graded regardless
	process := processResult{elapsed: min(time.Since(startTime), timeout), exitCode: cmd.ProcessState.ExitCode(), timedOut: timeoutContext.Err() != nil}
	subprocess.KillProcessGroup(cmd)

	var outErr, errErr error
	process.stdout, outErr = os.ReadFile(stdout.Name())
	process.stderr, errErr = os.ReadFile(stderr.Name())
	if err := errors.Join(ctx.Err(), outErr, errErr); err != nil {
		return process, err
	}
	// An invalid flag or an unreachable server does not measure the model, so it is not scored.
	if a.EmitsEvents && process.exitCode > 1 && !process.timedOut {
		if counts, _ := parseEvents(process.stdout); counts.Requests == 0 {
			return process, process.newStartupError()
		}
	}
	return process, nil
}

func (a processResult) newResult(taskName string) Result {
	return Result{Task: taskName, Seconds: a.elapsed.Round(time.Millisecond).Seconds(), TimedOut: a.timedOut, ExitCode: a.exitCode, LoadAverage: readLoadAverage()}
}

// StartupError reports that the agent failed before doing any work, so the run does not measure the model.
type StartupError struct {
	ExitCode int
	Output   string
}

func (s *StartupError) Error() string {
	return fmt.Sprintf("the agent exited with %d before it did any work:\n%s", s.ExitCode, s.Output)
}

func (a processResult) newStartupError() error {
	output := bytes.TrimSpace(a.stderr)
	if len(output) == 0 {
		output = bytes.TrimSpace(a.stdout)
	}
	return &StartupError{a.exitCode, textedit.TruncateMiddle(string(output), 1000)}
}

// parseEvents returns the event counts and a submission with the tool calls and the final answer.
func parseEvents(output []byte) (counts Counts, submitted submission) {
	for line := range bytes.Lines(output) {
		var entry event.Event
		if json.Unmarshal(line, &entry) != nil {
			continue // a timeout can truncate the last line
		}
		switch entry.Kind {
		case event.KindResponse:
			counts.Requests++
			counts.PromptTokens += entry.Usage.PromptTokens
			counts.ReplyTokens += entry.Usage.ResponseTokens
			counts.Calls += len(entry.ToolCalls)
			submitted.calls = append(submitted.calls, entry.ToolCalls...)
			if len(entry.ToolCalls) == 0 {
				submitted.answer = entry.Text
			}
		case event.KindTurnEnd: // its total includes the requests that have no event, such as samples
			counts.PromptTokens = max(counts.PromptTokens, entry.Usage.PromptTokens)
			counts.ReplyTokens = max(counts.ReplyTokens, entry.Usage.ResponseTokens)
		case event.KindRepair:
			if entry.Failed {
				counts.InvalidCalls++
			} else {
				counts.RepairedCalls++
			}
		case event.KindLoop:
			counts.Loops++
		}
	}
	return counts, submitted
}
