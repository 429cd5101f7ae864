package ui

import (
	"context"
	"sync"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops/event"
	"miniclaude/tools"
)

// Frontend implements app.Frontend on a Terminal. Its prompts ignore their
// context parameter: the terminal's innermost interruptible context cancels them.
type Frontend struct {
	terminal *Terminal
	view     *View

	queueMutex  sync.Mutex
	queuedInput []string
}

// NewFrontend returns a Frontend that renders events as text or, if isJSON, as JSON Lines.
func (t *Terminal) NewFrontend(isJSON bool) *Frontend {
	return &Frontend{terminal: t, view: t.NewView(isJSON, "")}
}

// OpenSession calls app.OpenSession with a new Frontend, which displays paths
// relative to the session's working directory.
func (t *Terminal) OpenSession(options app.Options, isJSON bool) (*app.Session, *Frontend, error) {
	frontend := t.NewFrontend(isJSON)
	session, err := app.OpenSession(options, frontend)
	if err != nil {
		return nil, nil, err
	}
	frontend.view = t.NewView(isJSON, session.GetRepo().Prefix)
	return session, frontend, nil
}

// EmitEvent renders e.
func (f *Frontend) EmitEvent(e event.Event) { f.view.RenderEvent(e) }

// ShowNotice writes text to stderr.
func (f *Frontend) ShowNotice(text string) { f.terminal.PrintNotice(text) }

// ShowWarning writes text to stderr as a warning.
func (f *Frontend) ShowWarning(text string) { f.terminal.PrintWarning(text) }

// StartProgress displays a spinner until stop is called.
func (f *Frontend) StartProgress(label string) (stop func()) {
	return f.terminal.StartProgress(label).Stop
}

// CanPrompt reports whether the process has a controlling terminal.
func (f *Frontend) CanPrompt() bool { return f.terminal.CanPrompt() }

// RequestApproval displays the approval menu for request.
func (f *Frontend) RequestApproval(_ context.Context, request tools.ApprovalRequest) (tools.Approval, error) {
	f.view.RenderEvent(event.Event{Kind: event.KindTextDelta}) // stops the spinner
	f.view.ringBellIfTurnIsLong()
	return f.terminal.PromptApproval(request), nil
}

// SelectOption displays a menu of options and returns the selected index.
func (f *Frontend) SelectOption(_ context.Context, title string, options []string) (int, error) {
	f.view.ringBellIfTurnIsLong()
	return f.terminal.PromptSelect(title, "", options)
}

// ReadInput reads one line of text.
func (f *Frontend) ReadInput(_ context.Context, title string) (string, error) {
	return f.terminal.PromptInput(title)
}

// ReserveInput routes key presses to prompts until release is called.
func (f *Frontend) ReserveInput() (release func()) { return f.terminal.AcquireKeyboard() }

// QueueInput queues text for the next model request. It is safe for concurrent use.
func (f *Frontend) QueueInput(text string) {
	f.queueMutex.Lock()
	defer f.queueMutex.Unlock()
	f.queuedInput = append(f.queuedInput, text)
}

// DrainQueuedInput returns and clears the text passed to QueueInput.
func (f *Frontend) DrainQueuedInput() (lines []string) {
	f.queueMutex.Lock()
	defer f.queueMutex.Unlock()
	lines, f.queuedInput = f.queuedInput, nil
	return lines
}
