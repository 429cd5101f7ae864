package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops/event"
)

// statusState is the data of the status line below the prompt.
type statusState struct {
	mode, model string
	usage       event.Usage   // of the latest request
	startTime   time.Time     // // of the current turn; zero between turns
	duration    time.Duration // // of the previous turn
}

// SetStatus sets the mode and the model on the status line.
func (p *Prompt) SetStatus(mode, model string) {
	p.t.updateFooter(func() { p.status.mode, p.status.model = mode, model })
}

// GetMode returns the mode on the status line.
func (p *Prompt) GetMode() string {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	return p.status.mode
}

// ClearUsage resets the token usage. Call it after the conversation is replaced.
func (p *Prompt) ClearUsage() { p.t.updateFooter(func() { p.status.usage = event.Usage{} }) }

// updateUsage copies the token usage of a reply event to the status line.
func (t *Terminal) updateUsage(e event.Event) {
	if e.Kind == event.KindResponse && t.IsInSession() {
		t.updateFooter(func() { t.prompt.status.usage = e.Usage })
	}
}

// IsInSession reports whether an interactive session is running.
func (t *Terminal) IsInSession() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.prompt != nil
}

// FormatCommand returns "/name" in an interactive session, otherwise "git mc name".
func (t *Terminal) FormatCommand(name string) string {
	if t.IsInSession() {
		return "/" + name
	}
	return "git mc " + name
}

func (p *Prompt) renderStatusLine(width int) string {
	s := p.status
	fields := []string{s.mode}
	if s.usage.ContextSize > 0 {
		fields = append(fields, fmt.Sprintf("context %d%%", 100*(s.usage.PromptTokens+s.usage.ResponseTokens)/s.usage.ContextSize))
	}
	if s.usage.TokensPerSecond > 0 {
		fields = append(fields, fmt.Sprintf("%.0f tokens/s", s.usage.TokensPerSecond))
	}
	switch search := p.buffer.GetSearch(); {
	case search != nil && search.HasFailed:
		fields = []string{"search history: " + search.Query, "no match", "ctrl+g cancels"}
	case search != nil:
		fields = []string{"search history: " + search.Query, "ctrl+r older", "esc edits", "ctrl+g cancels"}
	case p.isQuitPending:
		fields = []string{"press ctrl+c again to quit"}
	case !s.startTime.IsZero():
		fields = append(fields, time.Since(s.startTime).Truncate(time.Second).String(), "esc interrupts")
	case s.duration > 0:
		fields = append(fields, formatDuration(s.duration), s.model)
	default:
		fields = append(fields, s.model, "/help for commands and keys")
	}
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	return p.t.StyleDim(TruncateLine("  "+strings.Join(fields, " · "), width))
}
