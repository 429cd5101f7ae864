package agent

import (
	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/gitops/event"
)

// ContextPart is the estimated size of one part of a request.
type ContextPart struct {
	Name       string
	TokenCount int
}

// MeasureContext estimates the parts of the next request, before its prompt is added. It appends to history.
func (a *Agent) MeasureContext(history *protocol.History) []ContextPart {
	history.AddEvent(event.Event{Kind: event.KindPrompt})
	state := a.newProtocolState("", history)
	activeProtocol := protocol.NewNative(&state)
	if a.UseConstrainedProtocol {
		activeProtocol = protocol.NewConstrained(&state)
	}
	request := activeProtocol.BuildRequest()
	systemTokens, memoryTokens := llm.EstimateTokens(state.SystemPrompt), llm.EstimateTokens(a.Memory)
	messageTokens := llm.Request{Messages: request.Messages[1:]}.EstimateTokens()
	attachmentTokens, outputTokens := history.EstimateAttachmentTokens()
	return []ContextPart{
		{"system prompt", systemTokens - memoryTokens},
		{"memory", memoryTokens},
		{"tool definitions", max(0, request.EstimateTokens()-messageTokens-systemTokens)},
		{"attached code", attachmentTokens},
		{"tool and command output", outputTokens},
		{"prompts and answers", max(0, messageTokens-attachmentTokens-outputTokens)},
	}
}
