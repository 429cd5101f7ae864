package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/cmd/internal/acp"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

// clientFixture is a client that is connected to Serve, with a real repository and a scripted model.
type clientFixture struct {
	sdk.Client // the agent must not call the file system and terminal methods
	t          *testing.T
	repo       *gitops.Repo
	server     *llmtest.Server
	connection *sdk.ClientSideConnection

	mutex           sync.Mutex
	optionID        sdk.PermissionOptionId // the response to every permission request
	permissionCount int
	updates         []sdk.SessionUpdate
}

func newClientFixture(t *testing.T, script ...llmtest.Reply) *clientFixture {
	f := &clientFixture{t: t, server: llmtest.New(t, script...)}
	f.repo = gittest.NewRepo(t, map[string]string{"a.txt": "one\n", "sub/é b.txt": "linked text\n", ".gitignore": "local.txt\n"})
	gittest.RunGit(t, f.repo, "config", "mc.sandbox", "off") // the sandbox would re-execute the test binary
	gittest.RunGit(t, f.repo, "config", "mc.toolCalling", "native")
	agentInput, clientOutput := io.Pipe()
	clientInput, agentOutput := io.Pipe()
	var group sync.WaitGroup
	group.Go(func() {
		acp.Serve(context.Background(), agentInput, agentOutput, acp.Options{
			Session: app.Options{Endpoint: f.server.URL, ModelName: llmtest.ModelName, MaxSteps: 4}, SanitizeText: ui.SanitizeText,
		})
	})
	t.Cleanup(func() { clientOutput.Close(); group.Wait(); agentOutput.Close() })
	f.connection = sdk.NewClientSideConnection(f, clientOutput, clientInput)
	if _, err := f.connection.Initialize(t.Context(), sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *clientFixture) SessionUpdate(_ context.Context, notification sdk.SessionNotification) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.updates = append(f.updates, notification.Update)
	return nil
}

func (f *clientFixture) RequestPermission(context.Context, sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.permissionCount++
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(f.optionID)}, nil
}

func (f *clientFixture) openSession() sdk.SessionId {
	f.t.Helper()
	response, err := f.connection.NewSession(f.t.Context(), sdk.NewSessionRequest{Cwd: f.repo.GetAbsolutePath("sub")})
	if err != nil {
		f.t.Fatal(err)
	}
	return response.SessionId
}

func (f *clientFixture) sendPrompt(id sdk.SessionId, text string, attachments ...sdk.ContentBlock) sdk.StopReason {
	f.t.Helper()
	response, err := f.connection.Prompt(f.t.Context(), sdk.PromptRequest{SessionId: id, Prompt: append([]sdk.ContentBlock{sdk.TextBlock(text)}, attachments...)})
	if err != nil {
		f.t.Errorf("prompt %q: %v", text, err)
	}
	return response.StopReason
}

// formatUpdates returns the updates as JSON, followed by the joined text of the agent's messages.
func (f *clientFixture) formatUpdates() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	data, _ := json.Marshal(f.updates)
	for _, update := range f.updates {
		if chunk := update.AgentMessageChunk; chunk != nil {
			data = append(data, chunk.Content.Text.Text...)
		}
	}
	return string(data)
}

func (f *clientFixture) waitUntilReceived(text string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(f.formatUpdates(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting for %q in %s", text, f.formatUpdates())
		}
	}
}

func (f *clientFixture) getLastRequest() string {
	requests := f.server.GetRequests()
	return requests[len(requests)-1]
}

func assertContains(t *testing.T, text string, isExpected bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != isExpected {
			t.Errorf("contains %q: expected %v in %s", part, isExpected, text)
		}
	}
}

var (
	finalReply = llmtest.Reply{Content: "That is all.", ShouldRepeat: true}
	editReply  = llmtest.NewToolCallReply("edit_file", `{"path":"a.txt","old_text":"one","new_text":"two"}`)
)

func TestTurnSendsDiffAndLoadReplaysIt(t *testing.T) {
	f := newClientFixture(t, editReply, finalReply)
	id := f.openSession()
	f.waitUntilReceived(`"name":"undo"`)
	if reason := f.sendPrompt(id, "Change a.txt"); reason != sdk.StopReasonEndTurn {
		t.Errorf("stop reason = %s, expected end_turn", reason)
	}
	expected := []string{`"oldText":"one\n"`, `"newText":"two\n"`, fmt.Sprintf(`"path":%q`, f.repo.GetAbsolutePath("a.txt")), `"kind":"edit"`, `"status":"completed"`, "That is all."}
	assertContains(t, f.formatUpdates(), true, expected...)

	gittest.RunGit(t, f.repo, "switch", "-q", "main")
	f.updates = nil
	if _, err := f.connection.LoadSession(t.Context(), sdk.LoadSessionRequest{Cwd: f.repo.Root, SessionId: id}); err != nil {
		t.Fatal(err)
	}
	assertContains(t, f.formatUpdates(), true, append(expected, "user_message_chunk", "Change a.txt")...)
	assertContains(t, gittest.ReadFile(t, f.repo, "a.txt"), true, "one") // loading does not switch branches
	f.sendPrompt(id, "Why?")
	assertContains(t, gittest.ReadFile(t, f.repo, "a.txt"), true, "two")
	assertContains(t, f.getLastRequest(), true, "Change a.txt")
}

func TestThreadsOnOneBranchStaySeparate(t *testing.T) {
	f := newClientFixture(t, editReply, finalReply)
	firstID := f.openSession()
	f.sendPrompt(firstID, "Change a.txt, alpha")
	secondID := f.openSession()
	f.sendPrompt(secondID, "What is beta?")
	assertContains(t, f.getLastRequest(), false, "a.txt, alpha")
	f.sendPrompt(firstID, "What is gamma?")
	assertContains(t, f.getLastRequest(), false, "beta")
	f.updates = nil
	if _, err := f.connection.LoadSession(t.Context(), sdk.LoadSessionRequest{Cwd: f.repo.Root, SessionId: secondID}); err != nil {
		t.Fatal(err)
	}
	assertContains(t, f.formatUpdates(), true, "beta")
	assertContains(t, f.formatUpdates(), false, "alpha", "gamma")
	if listing, err := f.connection.ListSessions(t.Context(), sdk.ListSessionsRequest{Cwd: &f.repo.Root}); err != nil || len(listing.Sessions) != 1 {
		t.Errorf("ListSessions returned %+v, %v; expected one session", listing, err)
	}
}

func TestPermissionOptionsDecideCommands(t *testing.T) {
	commandReply := llmtest.NewToolCallReply("run_command", `{"command":"touch made.txt"}`)
	doneReply := llmtest.NewTextReply("Done.")
	for optionID, expectedCount := range map[sdk.PermissionOptionId]int{"once": 2, "always": 1, "reject": 2, "unknown": 2} {
		f := newClientFixture(t, commandReply, doneReply, commandReply, finalReply)
		f.optionID, f.server.Intent = optionID, "run"
		id := f.openSession()
		f.sendPrompt(id, "Run it")
		f.sendPrompt(id, "Run it again")
		_, err := os.Stat(f.repo.GetAbsolutePath("made.txt"))
		if isApproved := optionID == "once" || optionID == "always"; (err == nil) != isApproved || f.permissionCount != expectedCount {
			t.Errorf("%s: stat returned %v after %d requests, expected %d requests", optionID, err, f.permissionCount, expectedCount)
		}
	}
}

func TestCancelStopsTurnAndKeepsSteps(t *testing.T) {
	f := newClientFixture(t, editReply, llmtest.Reply{Content: "Thinking about it\n", ShouldHang: true}, finalReply)
	id := f.openSession()
	reasons := make(chan sdk.StopReason, 1)
	go func() { reasons <- f.sendPrompt(id, "Change a.txt") }()
	f.waitUntilReceived("Thinking")
	if err := f.connection.Cancel(t.Context(), sdk.CancelNotification{SessionId: id}); err != nil {
		t.Fatal(err)
	}
	if actual := []sdk.StopReason{<-reasons, f.sendPrompt(id, "Why?")}; !slices.Equal(actual, []sdk.StopReason{sdk.StopReasonCancelled, sdk.StopReasonEndTurn}) {
		t.Errorf("stop reasons = %v, expected cancelled and end_turn", actual)
	}
	assertContains(t, gittest.RunGit(t, f.repo, "show", "HEAD:a.txt"), true, "two")
}

func TestRequestLimitHasNoCommandLineHint(t *testing.T) {
	var script []llmtest.Reply
	for index := range 4 {
		script = append(script, llmtest.NewToolCallReply("write_file", fmt.Sprintf(`{"path":"%d.txt","content":"a\n"}`, index)))
	}
	f := newClientFixture(t, script...)
	if reason := f.sendPrompt(f.openSession(), "Create files"); reason != sdk.StopReasonMaxTurnRequests {
		t.Errorf("stop reason = %s, expected max_turn_requests", reason)
	}
	assertContains(t, f.formatUpdates(), false, "--continue", "--max-steps")
}

func TestReviewModeRejectsEdits(t *testing.T) {
	f := newClientFixture(t, editReply, finalReply)
	id := f.openSession()
	if _, err := f.connection.SetSessionMode(t.Context(), sdk.SetSessionModeRequest{SessionId: id, ModeId: "review"}); err != nil {
		t.Fatal(err)
	}
	f.sendPrompt(id, "Change a.txt")
	assertContains(t, gittest.ReadFile(t, f.repo, "a.txt"), true, "one")
	f.sendPrompt(id, "/mode explain")
	assertContains(t, f.formatUpdates(), true, `"status":"failed"`, `"currentModeId":"explain"`)
}

func TestResourcesReachModelExceptExcludedFiles(t *testing.T) {
	f := newClientFixture(t, finalReply)
	gittest.WriteFile(t, f.repo, "local.txt", "ignored text\n")
	formatURI := func(name string) string {
		return (&url.URL{Scheme: "file", Path: f.repo.GetAbsolutePath(name)}).String()
	}
	embedText := func(uri, text string) sdk.ContentBlock {
		return sdk.ResourceBlock(sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: uri, Text: text}})
	}
	f.sendPrompt(f.openSession(), "What are these?", sdk.ResourceLinkBlock("b", formatURI("sub/é b.txt")+"#L1:1"),
		embedText(formatURI("a.txt"), "unsaved text\n"), embedText("editor:///diagnostics", "diagnostic text\n"+strings.Repeat("long\n", 50000)),
		embedText(formatURI("local.txt"), "ignored text\n"), embedText(formatURI(".env"), "credential text\n"))
	assertContains(t, f.getLastRequest(), true, "linked text", "unsaved text", "diagnostic text")
	assertContains(t, f.getLastRequest(), false, "ignored text", "credential text")
}

func TestInvalidRequestsNameTheCause(t *testing.T) {
	f := newClientFixture(t)
	ctx, id := t.Context(), f.openSession()
	assertError := func(expected string) func(any, error) {
		return func(_ any, err error) { assertContains(t, fmt.Sprint(err), true, expected) }
	}
	assertError("absolute path")(f.connection.NewSession(ctx, sdk.NewSessionRequest{Cwd: "."}))
	assertError("there is no session")(f.connection.LoadSession(ctx, sdk.LoadSessionRequest{Cwd: f.repo.Root, SessionId: "missing"}))
	assertError("there is no mode")(f.connection.SetSessionMode(ctx, sdk.SetSessionModeRequest{SessionId: id, ModeId: "fast"}))
	assertError("is not open")(f.connection.Prompt(ctx, sdk.PromptRequest{SessionId: "missing", Prompt: []sdk.ContentBlock{sdk.TextBlock("a")}}))
	assertError("is empty")(f.connection.Prompt(ctx, sdk.PromptRequest{SessionId: id, Prompt: []sdk.ContentBlock{sdk.TextBlock(" ")}}))
	assertError("only text")(f.connection.Prompt(ctx, sdk.PromptRequest{SessionId: id, Prompt: []sdk.ContentBlock{sdk.ImageBlock("aGk=", "image/png")}}))
	f.sendPrompt(id, "/missing")
	assertContains(t, f.formatUpdates(), true, "there is no /missing")
}
