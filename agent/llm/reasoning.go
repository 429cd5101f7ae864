package llm

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// thinkCloseTimeout is the idle timeout while a stream is read past its stop condition, in search of a closing think tag.
const thinkCloseTimeout = 3 * time.Second

// getReasoningChunkLimit returns the number of reasoning chunks, each about one token, after
// which the client cancels the stream. It leaves a margin on servers that enforce the budget themselves.
func (m *Model) getReasoningChunkLimit(sampling samplingParameters) int {
	if m.Server.Kind == LlamaCpp || m.Server.Kind == VLLM {
		return sampling.reasoningBudget * 5 / 4
	}
	return sampling.reasoningBudget
}

// finishAfterReasoningBudget requests the rest of a reply whose reasoning was cancelled. If the template
// allows it, the model continues after that reasoning; otherwise it starts again with reasoning disabled.
func (m *Model) finishAfterReasoningBudget(ctx context.Context, request Request, sampling samplingParameters, cancelled Reply) (Reply, error) {
	canContinue := m.template.canPrefillReasoning && request.Schema == nil // Ollama applies a schema only after reasoning that it generated
	if canContinue {
		request.Messages = slices.Concat(request.Messages, []Message{{Role: RoleAssistant, Reasoning: cancelled.Reasoning + "\n"}})
	} else {
		sampling.enableReasoning = new(false)
	}
	sampling.reasoningBudget = 0
	reply, err := m.streamOnce(ctx, request, sampling)
	if canContinue {
		reply.Reasoning = cancelled.Reasoning + reply.Reasoning
	}
	reply.Usage.CompletionTokens += cancelled.Usage.CompletionTokens
	return reply, err
}

// recoverSchemaOutput moves the reasoning of reply to its content if it is the
// only output and valid JSON: LM Studio reports constrained output as reasoning.
func recoverSchemaOutput(reply *Reply) {
	if strings.TrimSpace(reply.Content) == "" && json.Valid([]byte(reply.Reasoning)) {
		reply.Content, reply.Reasoning = strings.TrimSpace(reply.Reasoning), ""
	}
}

// moveUnopenedReasoning moves the content before a closing think tag to the
// reasoning, if the reply has no opening tag because the chat template emitted it.
func (a *streamAccumulator) moveUnopenedReasoning(chunkLength int) {
	const separator = "\n" + thinkCloseTag + "\n"
	content := a.content.String()
	if a.reasoning.Len() > 0 || !strings.Contains(content[max(len(content)-chunkLength-len(separator), 0):], separator) {
		return
	}
	if reasoning, rest, _ := strings.Cut(content, separator); !strings.Contains(reasoning, thinkOpenTag) {
		a.content, a.stopOffset = repetitionBuffer{}, 0
		a.reasoning.WriteString(reasoning)
		a.content.WriteString(strings.TrimLeft(rest, "\n"))
	}
}

// checkStopCondition ends the stream when ShouldStopStream is satisfied. If the content may be
// reasoning, it only records the offset, and the stream is read on for at most lookaheadChunks chunks.
func (a *streamAccumulator) checkStopCondition() {
	if a.stopOffset == 0 && a.request.ShouldStopStream != nil && a.request.ShouldStopStream(a.content.String()) {
		a.stopOffset = a.content.Len()
	}
	if a.stopOffset > 0 && (a.reasoning.Len() > 0 || a.chunkCount > a.lookaheadChunks) {
		a.isFinished, a.isClosed = true, true
	}
}
