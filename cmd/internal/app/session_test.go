package app_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
	"miniclaude/tools"
)

// fakeFrontend records events and approval requests, and responds with approval and approvalErr.
type fakeFrontend struct {
	canPrompt   bool
	approval    tools.Approval
	approvalErr error

	events           []event.Event
	approvalRequests []tools.ApprovalRequest
}

func (f *fakeFrontend) EmitEvent(e event.Event)   { f.events = append(f.events, e) }
func (f *fakeFrontend) CanPrompt() bool           { return f.canPrompt }
func (*fakeFrontend) ShowNotice(string)           {}
func (*fakeFrontend) ShowWarning(string)          {}
func (*fakeFrontend) StartProgress(string) func() { return func() {} }
func (*fakeFrontend) ReserveInput() func()        { return func() {} }
func (*fakeFrontend) DrainQueuedInput() []string  { return nil }

func (f *fakeFrontend) RequestApproval(_ context.Context, request tools.ApprovalRequest) (tools.Approval, error) {
	f.approvalRequests = append(f.approvalRequests, request)
	return f.approval, f.approvalErr
}

func (*fakeFrontend) SelectOption(context.Context, string, []string) (int, error) {
	return 0, app.ErrCancelled
}

func (*fakeFrontend) ReadInput(context.Context, string) (string, error) { return "", app.ErrCancelled }

const writeCommand = "echo hello > greeting.txt"

// openTestSession opens a session in a new repository, which is not the working
// directory of the process. The scripted model runs writeCommand and then finishes.
func openTestSession(t *testing.T, frontend app.Frontend) (*app.Session, *gitops.Repo) {
	t.Helper()
	repo := gittest.NewRepo(t, map[string]string{"README.md": "# Example\n"})
	gittest.RunGit(t, repo, "config", "mc.sandbox", "off") // the sandbox would re-execute the test binary
	gittest.RunGit(t, repo, "config", "mc.toolCalling", "native")
	finalReply := llmtest.NewTextReply("Done.")
	finalReply.ShouldRepeat = true
	server := llmtest.New(t, llmtest.NewToolCallReply("run_command", `{"command":"`+writeCommand+`"}`), finalReply)
	session, err := app.OpenSession(app.Options{Directory: repo.Root, Endpoint: server.URL, ModelName: llmtest.ModelName}, frontend)
	if err != nil {
		t.Fatalf("OpenSession: %v", err)
	}
	t.Cleanup(session.Close)
	return session, repo
}

func assertGreetingAbsent(t *testing.T, repo *gitops.Repo) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(repo.Root, "greeting.txt")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("stat greeting.txt returned %v, expected ErrNotExist", err)
	}
}

func TestApprovedTurnCanBeUndoneAndRedone(t *testing.T) {
	frontend := &fakeFrontend{canPrompt: true, approval: tools.Approval{IsApproved: true}}
	session, repo := openTestSession(t, frontend)
	if err := session.RunTurn(t.Context(), "Create greeting.txt"); err != nil {
		t.Fatalf("RunTurn: %v", err)
	}
	if requests := frontend.approvalRequests; len(requests) != 1 || requests[0].Detail != writeCommand {
		t.Errorf("approval requests = %+v, expected one for %q", requests, writeCommand)
	}
	if actual := gittest.RunGit(t, repo, "show", "HEAD:greeting.txt"); strings.TrimSpace(actual) != "hello" {
		t.Errorf("committed greeting.txt = %q, expected hello", actual)
	}
	if last := frontend.events[len(frontend.events)-1]; last.Kind != event.KindTurnEnd || !slices.Equal(last.Paths, []string{"greeting.txt"}) {
		t.Errorf("last event = %+v, expected an end event for greeting.txt", last)
	}

	result, err := session.UndoSteps(app.UndoOptions{})
	if err != nil || len(result.Steps) != 1 {
		t.Fatalf("UndoSteps returned %+v, %v; expected one step", result, err)
	}
	assertGreetingAbsent(t, repo)
	if branch := gittest.RunGit(t, repo, "branch", "--show-current"); branch != "main" {
		t.Errorf("branch after UndoSteps = %q, expected main", branch)
	}

	if _, err := session.RedoSteps(1); err != nil {
		t.Fatalf("RedoSteps: %v", err)
	}
	if actual := gittest.ReadFile(t, repo, "greeting.txt"); actual != "hello\n" {
		t.Errorf("greeting.txt after RedoSteps = %q, expected hello", actual)
	}
}

func TestUnapprovedCommandDoesNotRun(t *testing.T) {
	for name, frontend := range map[string]*fakeFrontend{
		"denied":         {canPrompt: true},
		"frontend error": {canPrompt: true, approval: tools.Approval{IsApproved: true}, approvalErr: errors.New("connection closed")},
		"cannot prompt":  {approval: tools.Approval{IsApproved: true}},
	} {
		t.Run(name, func(t *testing.T) {
			session, repo := openTestSession(t, frontend)
			turnErr := session.RunTurn(t.Context(), "Create greeting.txt")
			if !slices.ContainsFunc(frontend.events, func(e event.Event) bool { return e.Kind == event.KindToolCall }) {
				t.Fatalf("no tool call event was emitted; RunTurn returned %v", turnErr)
			}
			if wasPrompted := len(frontend.approvalRequests) > 0; wasPrompted != frontend.canPrompt {
				t.Errorf("approval requests = %+v with canPrompt = %v", frontend.approvalRequests, frontend.canPrompt)
			}
			assertGreetingAbsent(t, repo)
		})
	}
}

func TestNoTerminalPackageIsImported(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-test", ".").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for importPath := range strings.FieldsSeq(string(output)) {
		for _, prefix := range []string{"miniclaude/cmd/internal/ui", "github.com/charmbracelet/", "github.com/muesli/", "golang.org/x/term"} {
			if strings.HasPrefix(importPath, prefix) {
				t.Errorf("app or its tests depend on the terminal package %s", importPath)
			}
		}
	}
}
