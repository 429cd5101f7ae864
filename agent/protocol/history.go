package protocol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops/event"
	"miniclaude/tools/textedit"
)

// History is a conversation as a sequence of events. The same events produce the
// same messages, live or replayed from a session, and a new message is only
// appended, which keeps the server's prompt cache valid.
type History struct {
	summary string
	events  []event.Event
}

// NewHistory replays a session's events.
func NewHistory(events []event.Event) *History {
	h := &History{}
	for _, e := range events {
		h.AddEvent(e)
	}
	return h
}

// AddEvent applies e to the history.
func (h *History) AddEvent(e event.Event) {
	switch e.Kind {
	case event.KindNewConversation:
		*h = History{}
	case event.KindRetry:
		h.events = h.events[:h.findLastIndex(event.KindPrompt)+1]
	case event.KindDiscard:
		if promptIndex := h.findLastIndex(event.KindPrompt); promptIndex >= 0 {
			h.events = h.events[:promptIndex]
		}
	case event.KindPrune:
		h.PruneOldResults()
	case event.KindCompact:
		h.summary, h.events = e.Text, h.listRetainedEvents()
	case event.KindPrompt, event.KindResponse, event.KindToolResult, event.KindFeedback, event.KindTurnEnd,
		event.KindUndo, event.KindRedo, event.KindLand, event.KindShown:
		h.events = append(h.events, e)
	}
}

// HasEvent reports whether the history contains an event of the given kind.
func (h *History) HasEvent(kind event.Kind) bool { return h.findLastIndex(kind) >= 0 }

// FindLastEvent returns the latest event of the given kind.
func (h *History) FindLastEvent(kind event.Kind) (last event.Event, exists bool) {
	if index := h.findLastIndex(kind); index >= 0 {
		return h.events[index], true
	}
	return last, false
}

// FindLastAnswer returns the latest response that has text and no tool call.
func (h *History) FindLastAnswer() (answer event.Event, exists bool) {
	if index := h.findLastAnswerIndex(); index >= 0 {
		return h.events[index], true
	}
	return answer, false
}

func (h *History) findLastAnswerIndex() int {
	for i, e := range slices.Backward(h.events) {
		if e.Kind == event.KindResponse && e.Text != "" && len(e.ToolCalls) == 0 {
			return i
		}
	}
	return -1
}

// CanCompact reports whether a summary would replace at least one event.
func (h *History) CanCompact() bool { return len(h.listRetainedEvents()) < len(h.events) }

func (h *History) findLastIndex(kind event.Kind) int {
	for i, e := range slices.Backward(h.events) {
		if e.Kind == kind {
			return i
		}
	}
	return -1
}

// listRetainedEvents returns the events that survive compaction: the prompt of the current turn, the command
// output that precedes it and its latest exchange; or, between turns, the last turn's prompt and answer.
func (h *History) listRetainedEvents() []event.Event {
	promptIndex := h.findLastIndex(event.KindPrompt)
	if promptIndex <= h.findLastIndex(event.KindTurnEnd) {
		answerIndex := h.findLastAnswerIndex()
		if promptIndex < 0 || answerIndex < promptIndex {
			return nil
		}
		prompt, answer := h.events[promptIndex], h.events[answerIndex]
		prompt.Context, answer.Reasoning = "", ""
		return []event.Event{prompt, answer, {Kind: event.KindTurnEnd}}
	}
	startIndex := promptIndex
	for startIndex > 0 && h.events[startIndex-1].Kind == event.KindShown {
		startIndex--
	}
	return slices.Concat(h.events[startIndex:promptIndex+1], h.events[max(h.findLastIndex(event.KindResponse), promptIndex+1):])
}

// BuildSummary returns the compaction event that replaces the history, in at most
// maxTokens. It uses no model, which would take minutes and omit facts.
func (h *History) BuildSummary(maxTokens int) event.Event {
	lines := []string{h.summary}
	abbreviateText := func(text string, limit int) string {
		return textedit.TruncateMiddle(strings.Join(strings.Fields(text), " "), limit)
	}
	for _, e := range h.events {
		switch {
		case e.Kind == event.KindPrompt:
			lines = append(lines, "The user asked: "+abbreviateText(e.Text, 600))
		case e.Kind == event.KindResponse && e.Text != "":
			lines = append(lines, "You said: "+abbreviateText(e.Text, 300))
		case e.Kind == event.KindToolResult:
			lines = append(lines, fmt.Sprintf("- %s %s: %s", e.ToolCalls[0].Name, abbreviateText(string(e.ToolCalls[0].Arguments), 80), abbreviateText(e.Text, 80)))
		case e.Kind == event.KindShown && !e.Private:
			command, _, _ := strings.Cut(e.Text, " and saw:\n") // the output may quote an ignored file, and the summary is stored
			lines = append(lines, abbreviateText(command, 300))
		case e.Kind == event.KindFeedback && strings.HasPrefix(e.Text, "The user"):
			lines = append(lines, abbreviateText(e.Text, 600))
		case e.Kind == event.KindUndo || e.Kind == event.KindRedo:
			lines = append(lines, formatUserAction(e))
		}
	}
	return event.Event{Kind: event.KindCompact, Text: textedit.TruncateMiddle(strings.TrimSpace(strings.Join(lines, "\n")), maxTokens*3)}
}

// HasText reports whether the history still contains text.
func (h *History) HasText(text string) bool {
	text = strings.TrimSpace(text)
	return slices.ContainsFunc(h.events, func(e event.Event) bool {
		return strings.Contains(e.Context, text) || strings.Contains(e.Text, text)
	})
}

// formatUserAction describes, for the model, an undo, redo or land between turns.
func formatUserAction(e event.Event) string {
	text := fmt.Sprintf("[The user ran %s: %s", e.Kind, e.Text)
	if e.Kind != event.KindLand && len(e.Paths) > 0 {
		text += ". Read these again before you rely on them: " + textedit.TruncateMiddle(strings.Join(e.Paths, ", "), 400)
	}
	return text + "]"
}

// buildMessages converts the history to messages that any chat template accepts:
// user and assistant alternate, and every call has a result. If nativeCalls is
// false, calls and results are plain text.
func (h *History) buildMessages(nativeCalls bool) []llm.Message {
	var b messageBuilder
	if h.summary != "" {
		b.appendUserText("Earlier in this conversation:\n"+h.summary, false)
	}
	for _, e := range h.events {
		switch e.Kind {
		case event.KindPrompt, event.KindShown:
			b.appendUserText(e.Context+e.Text, false)
		case event.KindUndo, event.KindRedo, event.KindLand:
			b.appendUserText(formatUserAction(e), false)
		case event.KindFeedback:
			b.appendUserText(e.Text, true)
		case event.KindResponse:
			b.appendReply(e, nativeCalls)
		case event.KindToolResult:
			b.appendToolResult(e)
		}
	}
	b.closePendingCalls()
	return b.messages
}

type messageBuilder struct {
	messages     []llm.Message
	pendingCalls []llm.ToolCall
}

// closePendingCalls adds a placeholder result for each call that an interrupted turn left without one.
func (b *messageBuilder) closePendingCalls() {
	for _, call := range b.pendingCalls {
		b.messages = append(b.messages, llm.Message{Role: llm.RoleTool, Content: "interrupted: it may not have run", Calls: []llm.ToolCall{call}})
	}
	b.pendingCalls = nil
}

func (b *messageBuilder) getLastRole() string {
	if len(b.messages) == 0 {
		return ""
	}
	return b.messages[len(b.messages)-1].Role
}

// appendUserText adds a user message. Some templates reject one after a tool
// result, so if withinTurn is set, text is appended to that result.
func (b *messageBuilder) appendUserText(text string, withinTurn bool) {
	b.closePendingCalls()
	switch role := b.getLastRole(); {
	case role == llm.RoleUser || role == llm.RoleTool && withinTurn:
		b.messages[len(b.messages)-1].Content += "\n\n" + text
	case role == llm.RoleTool:
		b.messages = append(b.messages, llm.NewAssistantMessage("(stopped here)"), llm.NewUserMessage(text))
	default:
		b.messages = append(b.messages, llm.NewUserMessage(text))
	}
}

func (b *messageBuilder) appendReply(e event.Event, nativeCalls bool) {
	if b.closePendingCalls(); b.getLastRole() == llm.RoleAssistant || b.getLastRole() == "" {
		b.appendUserText("Go on.", true)
	}
	message := llm.Message{Role: llm.RoleAssistant, Content: e.Text, Reasoning: e.Reasoning}
	for _, call := range e.ToolCalls {
		if nativeCalls {
			message.Calls = append(message.Calls, llm.ToolCall{ID: call.ID, Name: call.Name, Arguments: string(call.Arguments)})
		} else {
			message.Content += "\n" + formatCallAsJSON(call)
		}
	}
	if !nativeCalls {
		message.Content = cmp.Or(e.Context, strings.TrimSpace(message.Content))
	}
	if message.Calls == nil {
		message.Content = cmp.Or(message.Content, e.Context, "(no reply)")
	}
	b.messages, b.pendingCalls = append(b.messages, message), message.Calls
}

func (b *messageBuilder) appendToolResult(e event.Event) {
	text := cmp.Or(e.Text, "(no output)")
	if e.Failed {
		text = "error: " + text
	}
	if len(b.pendingCalls) == 0 {
		b.appendUserText("Result of "+e.ToolCalls[0].Name+":\n"+text, true)
		return
	}
	b.messages = append(b.messages, llm.Message{Role: llm.RoleTool, Content: text, Calls: b.pendingCalls[:1]})
	b.pendingCalls = b.pendingCalls[1:]
}
