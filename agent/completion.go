package agent

import (
	"cmp"
	"context"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/gitops/event"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

// listAllowedTools returns the tools that the mode allows.
func (a *Agent) listAllowedTools() (allowedTools []tools.Tool) {
	for _, tool := range a.Tools {
		if a.Mode.AllowsTool(tool) {
			allowedTools = append(allowedTools, tool)
		}
	}
	return allowedTools
}

// requestCompletion sends one request and records the reply. If the reply is
// unusable, it returns a non-nil *responseError.
func (r *turnState) requestCompletion(ctx context.Context) (response protocol.ParsedResponse, responseErr *responseError, err error) {
	startTime := time.Now()
	reply, emittedText, err := r.streamReplyWithRetries(ctx)
	switch {
	case llm.HasCause(err, llm.CauseMalformedToolCall):
		responseErr = &malformedCallError
	case err != nil:
		return response, nil, err
	case reply.HasRepetition:
		response, responseErr = protocol.ParsedResponse{Text: emittedText[:min(len(emittedText), 200)]}, &repetitionError
	case reply.IsTruncated:
		response, responseErr = protocol.ParsedResponse{Text: textedit.TruncateMiddle(emittedText, 1000)}, &truncatedReplyError
	default:
		response = r.protocol.ParseReply(reply)
	}
	if rest, ok := strings.CutPrefix(response.Text, strings.TrimSpace(emittedText)); ok && strings.TrimSpace(rest) != "" {
		r.emitEvent(event.Event{Kind: event.KindTextDelta, Text: strings.TrimPrefix(rest, emittedText[len(strings.TrimRight(emittedText, " \t\r\n")):])})
	}
	replyEvent := event.Event{Kind: event.KindResponse, Text: response.Text, Context: response.RawContent, Usage: r.recordUsage(reply.Usage), DurationMillis: time.Since(startTime).Milliseconds()}
	if responseErr == nil {
		replyEvent.Reasoning = reply.Reasoning
	}
	for _, call := range response.Calls {
		replyEvent.ToolCalls = append(replyEvent.ToolCalls, call.ToEventCall())
	}
	r.emitEvent(replyEvent)
	return response, responseErr, nil
}

// streamReply sends a request of at most tokenBudget tokens. It returns the reply and the text already emitted.
func (r *turnState) streamReply(ctx context.Context, tokenBudget int) (reply llm.Reply, emittedText string, err error) {
	request, err := r.trimRequest(tokenBudget)
	if err != nil {
		return reply, "", err
	}
	var content strings.Builder
	request.Temperature = cmp.Or(r.temperature, request.Temperature)
	request.OnDelta = func(delta llm.Delta) {
		if delta.Reasoning != "" {
			r.emitEvent(event.Event{Kind: event.KindReasoningDelta, Text: delta.Reasoning})
			return
		}
		isFirstDelta := content.Len() == 0
		content.WriteString(delta.Content)
		if visibleText := r.protocol.ExtractVisibleText(content.String()); len(visibleText) > len(emittedText) {
			r.emitEvent(event.Event{Kind: event.KindTextDelta, Text: visibleText[len(emittedText):]})
			emittedText = visibleText
		} else if isFirstDelta {
			r.emitEvent(event.Event{Kind: event.KindRequestSent, Text: "generating the response"})
		}
	}
	statusText := "processing the prompt"
	if !r.Model.IsLoaded && r.Model.Server.Kind == llm.Ollama {
		statusText = "loading the model and processing the prompt"
	}
	r.emitEvent(event.Event{Kind: event.KindRequestSent, Text: statusText})
	reply, err = r.Model.StreamChat(ctx, request)
	r.Model.IsLoaded = true
	return reply, emittedText, err
}

// ConvertUsage converts the token usage of a request to the form that a session stores.
func ConvertUsage(model *llm.Model, usage llm.Usage) event.Usage {
	return event.Usage{PromptTokens: usage.PromptTokens, CachedTokens: usage.CachedTokens, ResponseTokens: usage.CompletionTokens, ContextSize: model.ContextSize, TokensPerSecond: usage.TokensPerSecond}
}

// recordUsage adds the token usage of a request to the turn's total and returns it converted.
func (r *turnState) recordUsage(usage llm.Usage) event.Usage {
	requestUsage := ConvertUsage(r.Model, usage)
	r.totalUsage.PromptTokens += requestUsage.PromptTokens
	r.totalUsage.CachedTokens += requestUsage.CachedTokens
	r.totalUsage.ResponseTokens += requestUsage.ResponseTokens
	r.totalUsage.ContextSize, r.totalUsage.TokensPerSecond = requestUsage.ContextSize, cmp.Or(requestUsage.TokensPerSecond, r.totalUsage.TokensPerSecond)
	return requestUsage
}

// requestChangeReason asks the model why it changes target, when the mode requires a reason and the reply had none.
func (r *turnState) requestChangeReason(ctx context.Context, target string) (string, error) {
	request := r.protocol.BuildRequest()
	prompt := "Before this runs: in two sentences, why are you making this change to " + target + "? Reply with only the reason."
	if lastMessage := &request.Messages[len(request.Messages)-1]; lastMessage.Role == llm.RoleAssistant {
		request.Messages = append(request.Messages, llm.NewUserMessage(prompt))
	} else {
		lastMessage.Content = prompt // replaces the placeholder for the pending tool result
	}
	request.Schema, request.ShouldStopStream, request.MaxTokens = nil, nil, 100
	r.emitEvent(event.Event{Kind: event.KindRequestSent, Text: "requesting the reason for the change"})
	reply, err := r.Model.StreamChat(ctx, request)
	r.recordUsage(reply.Usage)
	reason, _, _ := strings.Cut(protocol.ParseToolCalls(reply, r.Tools).Text, "```")
	return strings.TrimSpace(reason), err
}
