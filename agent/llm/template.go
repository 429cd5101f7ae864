package llm

import (
	"slices"
	"strings"
)

// templateTraits are the properties of a model's chat template that requests must accommodate.
type templateTraits struct {
	textTools *textToolFormat // nil if the server renders and parses tool calls
	// movesSystemPrompt is set if the system prompt is rendered only within a final
	// user message, so it is lost after a tool result and invalidates the prompt cache.
	movesSystemPrompt    bool
	rejectsParallelCalls bool // an assistant message must not contain two calls
	// mayOpenThinkTag is set if the prompt may end in <think>, so that content can be reasoning until </think> arrives.
	mayOpenThinkTag bool
	// canPrefillReasoning is set if a final assistant message with only reasoning makes the model continue after it.
	canPrefillReasoning     bool
	isReasoningOffByDefault bool
	canDisableReasoning     bool // LM Studio only
}

// isMistralInstructTemplate reports whether template has Mistral's format without a system section, which implies movesSystemPrompt.
func isMistralInstructTemplate(template string) bool {
	return strings.Contains(template, "[INST]") && !strings.Contains(template, "[SYSTEM_PROMPT]") && !strings.Contains(template, "<<SYS>>")
}

// adaptRequest rewrites request so that the template renders all of it.
func (t templateTraits) adaptRequest(request Request) Request {
	if t.rejectsParallelCalls {
		request.Messages = splitParallelCalls(request.Messages)
	}
	if t.textTools != nil {
		request = t.textTools.renderRequest(request)
	}
	if messages := request.Messages; t.movesSystemPrompt && len(messages) > 1 && messages[0].Role == RoleSystem && messages[1].Role == RoleUser {
		request.Messages = slices.Concat([]Message{NewUserMessage(messages[0].Content + "\n\n" + messages[1].Content)}, messages[2:])
	}
	return request
}

// splitParallelCalls gives each call its own assistant message, followed by its result.
func splitParallelCalls(messages []Message) (split []Message) {
	var pendingCalls []ToolCall
	for _, message := range messages {
		switch {
		case message.Role == RoleAssistant && len(message.Calls) > 1:
			message.Calls, pendingCalls = message.Calls[:1], message.Calls[1:]
			split = append(split, message)
		case message.Role == RoleTool && len(pendingCalls) > 0:
			split = append(split, message, Message{Role: RoleAssistant, Calls: pendingCalls[:1]})
			pendingCalls = pendingCalls[1:]
		default:
			split = append(split, message)
		}
	}
	return split
}
