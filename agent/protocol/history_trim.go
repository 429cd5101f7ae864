package protocol

import (
	"encoding/json"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops/event"
	"miniclaude/tools/textedit"
)

const prunedResultText = "[dropped to save space; call the tool again if you need it]"

// PruneOldResults removes the long tool results, attachments and reasoning that
// precede the latest reply or prompt. It reports whether it removed anything.
func (h *History) PruneOldResults() (pruned bool) {
	for i := range max(h.findLastIndex(event.KindResponse), h.findLastIndex(event.KindPrompt), 0) {
		e := &h.events[i]
		previousSize := len(e.Text) + len(e.Context) + len(e.Reasoning)
		switch e.Kind {
		case event.KindToolResult:
			if len(e.Text) > 4*len(prunedResultText) {
				e.Text = prunedResultText
			}
		case event.KindShown:
			if i < h.findLastIndex(event.KindTurnEnd) {
				e.Text, _, _ = strings.Cut(e.Text, " and saw:\n")
			}
		case event.KindPrompt:
			e.Context = ""
		case event.KindResponse:
			e.Reasoning = ""
		}
		pruned = pruned || len(e.Text)+len(e.Context)+len(e.Reasoning) < previousSize
	}
	return pruned
}

// EstimateAttachmentTokens returns the tokens of the code attached to prompts, and of tool and command output.
func (h *History) EstimateAttachmentTokens() (codeTokens, outputTokens int) {
	for _, e := range h.events {
		switch e.Kind {
		case event.KindPrompt:
			codeTokens += llm.EstimateTokens(e.Context)
		case event.KindToolResult, event.KindShown:
			outputTokens += llm.EstimateTokens(e.Text)
		}
	}
	return codeTokens, outputTokens
}

// TruncateEvents truncates every text except the user's prompts to maxBytes. It reports whether any was longer.
func (h *History) TruncateEvents(maxBytes int) (truncated bool) {
	truncateText := func(text *string) {
		if len(*text) > maxBytes {
			*text, truncated = textedit.TruncateMiddle(*text, maxBytes), true
		}
	}
	for i := range h.events {
		e := &h.events[i]
		truncateText(&e.Context)
		truncateText(&e.Reasoning)
		if e.Kind != event.KindPrompt {
			truncateText(&e.Text)
		}
		calls := make([]event.ToolCall, len(e.ToolCalls))
		for j, call := range e.ToolCalls {
			if calls[j] = call; len(call.Arguments) > maxBytes {
				calls[j].Arguments, truncated = json.RawMessage("{}"), true
			}
		}
		e.ToolCalls = calls
	}
	return truncated
}
