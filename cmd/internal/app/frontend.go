// Package app is the application layer: it opens a session, selects the model,
// runs turns and undoes steps. It performs no terminal I/O; all interaction
// with the user goes through a Frontend.
package app

import (
	"context"
	"errors"
	"fmt"

	"miniclaude/gitops/event"
	"miniclaude/tools"
)

// Frontend is the user interface of a Session. If the user dismisses a prompt,
// SelectOption and ReadInput return ErrCancelled.
type Frontend interface {
	// EmitEvent displays one event of the session's event stream.
	EmitEvent(event.Event)
	// ShowNotice displays a status message that is not part of the event stream.
	ShowNotice(text string)
	// ShowWarning is ShowNotice for a warning.
	ShowWarning(text string)
	// StartProgress displays a progress indicator until stop is called.
	StartProgress(label string) (stop func())

	// CanPrompt reports whether the user can respond to prompts. If it is false,
	// approval requests are decided by Options.AutoApprove or denied.
	CanPrompt() bool
	// RequestApproval prompts for permission to run a tool call. An error is a denial.
	RequestApproval(ctx context.Context, request tools.ApprovalRequest) (tools.Approval, error)
	// SelectOption prompts for one of options and returns its index.
	SelectOption(ctx context.Context, title string, options []string) (index int, err error)
	// ReadInput prompts for one line of text.
	ReadInput(ctx context.Context, title string) (string, error)
	// ReserveInput routes all input to prompts until release is called, so that
	// none is lost between two consecutive prompts.
	ReserveInput() (release func())
	// DrainQueuedInput returns and clears the messages submitted during the turn.
	DrainQueuedInput() []string
}

// ErrCancelled indicates that the user dismissed a prompt without responding.
var ErrCancelled = errors.New("cancelled")

// UsageError is an invalid argument, option or setting.
type UsageError struct{ message string }

func (e *UsageError) Error() string { return e.message }

// NewUsageError returns a *UsageError with a formatted message.
func NewUsageError(format string, args ...any) error {
	return &UsageError{fmt.Sprintf(format, args...)}
}
