package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
)

// Event names, as used in mc.hook.<event>.
const (
	EventSessionStart = "session-start"
	EventPrompt       = "prompt"
	EventBeforeTool   = "before-tool"
	EventAfterTool    = "after-tool"
	EventTurnEnd      = "turn-end"
)

const defaultHookTimeout = 30 * time.Second

var eventNames = []string{EventSessionStart, EventPrompt, EventBeforeTool, EventAfterTool, EventTurnEnd}

// Event is the payload written to a hook's stdin as one line of JSON.
type Event struct {
	Name      string          `json:"event"`
	Session   string          `json:"session,omitempty"`
	Mode      string          `json:"mode,omitempty"`
	Prompt    string          `json:"prompt,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Paths     []string        `json:"paths"` // paths changed by the tool call or turn, relative to the root; never null
	Result    string          `json:"result,omitempty"`
	Failed    bool            `json:"failed,omitempty"`
}

// Runner runs the user-configured hooks. The zero value has no hooks.
type Runner struct {
	root     string
	commands map[string][]string
	config   gitops.Config
}

// NewRunner reads the multi-valued key mc.hook.<event> and mc.hookTimeout from config.
func NewRunner(repo *gitops.Repo, config gitops.Config) Runner {
	runner := Runner{root: repo.Root, commands: map[string][]string{}, config: config}
	for _, key := range config.ListKeys("mc.hook.") {
		// Git keys are conventionally camelCase, which git reports in lower case.
		name := strings.TrimPrefix(key, "mc.hook.")
		if index := slices.IndexFunc(eventNames, func(event string) bool { return strings.ReplaceAll(event, "-", "") == name }); index >= 0 {
			name = eventNames[index]
		}
		for _, command := range config.GetAllValues(key) {
			if runner.commands[name] = append(runner.commands[name], command); command == "" {
				delete(runner.commands, name) // as in git's multi-valued keys, an empty value resets the list
			}
		}
	}
	return runner
}

// ValidateConfig rejects an unknown event or invalid timeout, because a misspelt hook would silently never run.
func (r Runner) ValidateConfig() error {
	for name := range r.commands {
		if !slices.Contains(eventNames, name) {
			return fmt.Errorf("mc.hook.%s is not a valid event; use one of %s", name, strings.Join(eventNames, ", "))
		}
	}
	_, err := r.config.GetDuration("mc.hookTimeout")
	return err
}

// HasCommands reports whether any hook is configured for event.
func (r Runner) HasCommands(event string) bool {
	return len(r.commands[event]) > 0
}

// Run runs the hooks for event in order, in the work tree root, and returns their
// output. The first hook that fails or times out stops the run with an error that contains
// its output; for EventBeforeTool that error is sent to the model as the denial reason.
func (r Runner) Run(ctx context.Context, event Event) (string, error) {
	if !r.HasCommands(event.Name) {
		return "", nil
	}
	timeout, err := r.config.GetDuration("mc.hookTimeout")
	if err != nil {
		return "", err
	}
	event.Paths = append([]string{}, event.Paths...)
	var input bytes.Buffer
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false) // a hook may grep for "&&" or ">"
	if err := encoder.Encode(event); err != nil {
		return "", err
	}
	var combinedOutput string
	for _, command := range r.commands[event.Name] {
		argv := subprocess.BuildShellArgv(command)
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin = r.root, gitops.GetSubprocessEnv(), bytes.NewReader(input.Bytes())
		output, err := subprocess.Run(ctx, cmd, cmp.Or(timeout, defaultHookTimeout))
		if err != nil {
			return strings.TrimSpace(combinedOutput), formatHookError(event.Name, strings.TrimSpace(output), err)
		}
		combinedOutput += output
	}
	return strings.TrimSpace(combinedOutput), nil
}

func formatHookError(event, output string, err error) error {
	verb := "failed"
	if event == EventBeforeTool {
		verb = "refused this call"
	}
	var exitError *exec.ExitError
	switch {
	case output == "":
		return fmt.Errorf("the %s hook %s: %w", event, verb, err)
	case errors.As(err, &exitError):
		return fmt.Errorf("the %s hook %s: %s", event, verb, output)
	}
	return fmt.Errorf("the %s hook %s: %w: %s", event, verb, err, output)
}
