package hooks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

func newTestRunner(t *testing.T, settings ...string) Runner {
	repo := gittest.NewRepo(t, nil)
	for i := 0; i < len(settings); i += 2 {
		gittest.RunGit(t, repo, "config", "--add", settings[i], settings[i+1])
	}
	config, err := gitops.LoadConfig(repo.Root)
	if err != nil {
		t.Fatal(err)
	}
	return NewRunner(repo, config)
}

func TestUserHooksReceiveEventInOrder(t *testing.T) {
	t.Setenv("MC_API_KEY", "letmein-12345")
	runner := newTestRunner(t, "mc.hook.after-tool", "cat", "mc.hook.after-tool", `echo "second$MC_API_KEY"`)
	actual, err := runner.Run(t.Context(), Event{Name: EventAfterTool, Tool: "run_command", Arguments: json.RawMessage(`{"command":"a && $(b)"}`)})
	if expected := `{"event":"after-tool","tool":"run_command","arguments":{"command":"a && $(b)"},"paths":[]}` + "\nsecond"; actual != expected || err != nil {
		t.Errorf("unexpected output %q, error %v", actual, err)
	}
}

func TestBeforeToolHookDeniesCallOnFailure(t *testing.T) {
	for command, expected := range map[string]string{
		"echo not on Fridays >&2; exit 1": "refused this call: not on Fridays",
		"exit 2":                          "refused this call: exit status 2",
		"no-such-program":                 "not found",
		"sleep 600":                       "refused this call: timed out after 2s",
		"sleep 600 & true":                "<nil>",
	} {
		runner := newTestRunner(t, "mc.hook.before-tool", command, "mc.hookTimeout", "2")
		// The event exceeds the pipe buffer, and none of these hooks reads stdin.
		_, err := runner.Run(t.Context(), Event{Name: EventBeforeTool, Prompt: strings.Repeat("x", 1<<20)})
		if !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: error %v, expected %q", command, err, expected)
		}
	}
}

func TestUserHookConfigIsParsedAndValidated(t *testing.T) {
	if !newTestRunner(t, "mc.hook.beforeTool", "true").HasCommands(EventBeforeTool) || newTestRunner(t, "mc.hook.prompt", "true", "mc.hook.prompt", "").HasCommands(EventPrompt) {
		t.Error("expected a camelCase key to configure an event, and an empty value to reset it")
	}
	for key, expected := range map[string]string{"mc.hook.pre-tool": "before-tool", "mc.hookTimeout": "a duration such as"} {
		if err := newTestRunner(t, key, "x").ValidateConfig(); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: %v", key, err)
		}
	}
}
