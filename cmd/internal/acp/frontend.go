package acp

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/tools"
)

// frontend implements app.Frontend with session updates and permission requests.
type frontend struct {
	connection   *sdk.AgentSideConnection
	sanitizeText func(string) string

	// Set by bindSession.
	sessionID sdk.SessionId
	repo      *gitops.Repo
	root      string // the work tree root as the client spells it

	mutex          sync.Mutex // command output arrives on another goroutine
	isActive       bool       // a prompt or a replay is running
	pendingNotices []string   // shown when the next prompt starts
	call           *toolCall  // the running call
	hasStreamed    bool       // part of the current response was sent
	needsSeparator bool       // the client would join the next message to the previous one
}

func newFrontend(connection *sdk.AgentSideConnection, sanitizeText func(string) string) *frontend {
	return &frontend{connection: connection, sanitizeText: sanitizeText}
}

func (f *frontend) bindSession(id sdk.SessionId, repo *gitops.Repo, directory string) {
	f.sessionID, f.repo, f.root = id, repo, repo.Root
	// Editors match paths to buffers textually, and repo.Root has its symlinks resolved.
	clientRoot := filepath.Join(directory, strings.Repeat("../", strings.Count(repo.Prefix, "/")))
	if resolved, err := filepath.EvalSymlinks(clientRoot); err == nil && resolved == filepath.Clean(repo.Root) {
		f.root = clientRoot
	}
}

// sendUpdate ignores cancellation, since a cancelled turn still reports its last steps.
func (f *frontend) sendUpdate(update sdk.SessionUpdate) {
	// A write fails only after the client has gone, which ends Serve.
	_ = f.connection.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: f.sessionID, Update: update})
}

func (f *frontend) beginPrompt() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.isActive, f.needsSeparator, f.hasStreamed = true, false, false
	for _, text := range f.pendingNotices {
		f.sendParagraph(text)
	}
	f.pendingNotices = nil
}

func (f *frontend) endPrompt() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.finishCall(sdk.ToolCallStatusFailed, "interrupted")
	f.isActive = false
}

// sendParagraph requires f.mutex.
func (f *frontend) sendParagraph(text string) {
	if !f.isActive {
		f.pendingNotices = append(f.pendingNotices, text)
		return
	}
	if f.needsSeparator {
		text = "\n\n" + text
	}
	f.sendUpdate(sdk.UpdateAgentMessageText(text))
	f.needsSeparator = true
}

// sendNotice requires f.mutex. A block quote distinguishes the harness's text from the model's.
func (f *frontend) sendNotice(text string) {
	if text = strings.TrimSpace(text); text != "" {
		escaped := strings.NewReplacer("\n", "\n> ", `\`, `\\`, "*", `\*`, "__", `\_\_`, "<", `\<`, "](", `]\(`).Replace(text)
		f.sendParagraph("> " + escaped)
	}
}

func (f *frontend) ShowNotice(text string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.sendNotice(text)
}

func (f *frontend) ShowWarning(text string) { f.ShowNotice("⚠ " + text) }

func (f *frontend) showCommandOutput(commandName, output string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	language := ""
	if commandName == "diff" {
		language = "diff"
	}
	if strings.TrimSpace(output) != "" {
		f.sendParagraph(formatCodeBlock(language, output))
	}
}

// formatCodeBlock returns text as a Markdown code block, so that the client displays it verbatim.
func formatCodeBlock(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

func newCallID() sdk.ToolCallId { return sdk.ToolCallId(rand.Text()) }

func (f *frontend) StartProgress(label string) (stop func()) {
	id := newCallID()
	f.sendUpdate(sdk.StartToolCall(id, label, sdk.WithStartKind(sdk.ToolKindOther), sdk.WithStartStatus(sdk.ToolCallStatusInProgress)))
	return sync.OnceFunc(func() { f.sendUpdate(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted))) })
}

func (*frontend) CanPrompt() bool { return true }

func (f *frontend) RequestApproval(ctx context.Context, request tools.ApprovalRequest) (tools.Approval, error) {
	options := []sdk.PermissionOption{{OptionId: "once", Name: "Allow once", Kind: sdk.PermissionOptionKindAllowOnce}}
	if request.AddToAllowlist != nil {
		options = append(options, sdk.PermissionOption{OptionId: "always", Name: "Always allow in this repository", Kind: sdk.PermissionOptionKindAllowAlways})
	}
	options = append(options, sdk.PermissionOption{OptionId: "reject", Name: "Reject", Kind: sdk.PermissionOptionKindRejectOnce})
	selected, err := f.requestPermission(ctx, request.Title, request.Detail, options)
	if err != nil {
		return tools.Approval{}, err
	}
	if options[selected].Kind == sdk.PermissionOptionKindAllowAlways {
		if err := request.AddToAllowlist(); err != nil {
			f.ShowWarning(fmt.Sprintf("approved this call, but could not save the approval rule: %v", err))
		}
	}
	return tools.Approval{IsApproved: options[selected].Kind != sdk.PermissionOptionKindRejectOnce}, nil
}

// SelectOption uses a permission request, the only menu that every client implements.
func (f *frontend) SelectOption(ctx context.Context, title string, labels []string) (int, error) {
	var options []sdk.PermissionOption
	for index, label := range labels {
		options = append(options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId(strconv.Itoa(index)), Name: label, Kind: sdk.PermissionOptionKindAllowOnce})
	}
	return f.requestPermission(ctx, title, "", append(options, sdk.PermissionOption{OptionId: dismissOptionID, Name: "Cancel", Kind: sdk.PermissionOptionKindRejectOnce}))
}

const dismissOptionID = "dismiss"

// requestPermission returns the index of the selected option, or app.ErrCancelled. The
// request is displayed in the running call or, if there is none, in a call of its own.
func (f *frontend) requestPermission(ctx context.Context, title, detail string, options []sdk.PermissionOption) (int, error) {
	title = f.sanitizeText(title)
	var content []sdk.ToolCallContent
	if detail != "" {
		content = append(content, newTextContent(f.sanitizeText(detail)))
	}
	f.mutex.Lock()
	call, hasOwnCall := f.call, f.call == nil
	if hasOwnCall {
		call = &toolCall{id: newCallID(), title: title}
		f.sendUpdate(sdk.StartToolCall(call.id, title, sdk.WithStartKind(sdk.ToolKindOther), sdk.WithStartStatus(sdk.ToolCallStatusPending)))
	}
	f.mutex.Unlock()
	update := sdk.UpdateToolCall(call.id, sdk.WithUpdateTitle(title), sdk.WithUpdateStatus(sdk.ToolCallStatusPending), sdk.WithUpdateContent(content)).ToolCallUpdate
	response, err := f.connection.RequestPermission(ctx, sdk.RequestPermissionRequest{
		SessionId: f.sessionID, Options: options,
		ToolCall: sdk.ToolCallUpdate{ToolCallId: call.id, Title: update.Title, Status: update.Status, Content: update.Content},
	})
	index := -1
	if selected := response.Outcome.Selected; err == nil && ctx.Err() == nil && selected != nil && selected.OptionId != dismissOptionID {
		index = slices.IndexFunc(options, func(option sdk.PermissionOption) bool { return option.OptionId == selected.OptionId })
	}
	status := sdk.ToolCallStatusInProgress
	if hasOwnCall {
		if status = sdk.ToolCallStatusCompleted; index < 0 || options[index].Kind == sdk.PermissionOptionKindRejectOnce {
			status = sdk.ToolCallStatusFailed
		}
	}
	f.sendUpdate(sdk.UpdateToolCall(call.id, sdk.WithUpdateTitle(call.title), sdk.WithUpdateStatus(status)))
	if index < 0 {
		return 0, app.ErrCancelled
	}
	return index, nil
}

// ReadInput ends the turn, since a client sends text only as a prompt.
func (f *frontend) ReadInput(_ context.Context, title string) (string, error) {
	f.ShowNotice(title + ": send it as your next message")
	return "", app.ErrCancelled
}

func (*frontend) ReserveInput() (release func()) { return func() {} }

// DrainQueuedInput returns nothing: clients queue messages until the turn ends.
func (*frontend) DrainQueuedInput() []string { return nil }
