package llm

import "strings"

// adaptRequestForVLLM sets the reasoning budget, and moves each message's reasoning to the field that vLLM reads.
func adaptRequestForVLLM(payload *openAIRequest, sampling samplingParameters) {
	if !sampling.omitsServerBudget {
		payload.VLLMReasoningBudget = sampling.reasoningBudget
	}
	for i := range payload.Messages {
		message := &payload.Messages[i]
		message.Reasoning, message.ReasoningContent = message.ReasoningContent, ""
	}
}

// removeLimitRejectedByVLLM clears the limit that caused err, and reports whether there was one. vLLM rejects a reasoning
// budget if it has no reasoning parser, and a token limit that exceeds the rest of the context, which is its default.
func (m *Model) removeLimitRejectedByVLLM(sampling *samplingParameters, err error) bool {
	switch {
	case m.Server.Kind != VLLM || err == nil:
		return false
	case !sampling.omitsServerBudget && strings.Contains(err.Error(), "thinking_token_budget"):
		sampling.omitsServerBudget = true
	case sampling.maxTokens > 0 && HasCause(err, CauseContextOverflow):
		sampling.maxTokens = 0
	default:
		return false
	}
	return true
}
