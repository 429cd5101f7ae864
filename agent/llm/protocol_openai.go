package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

type openAIRequest struct {
	Model          string          `json:"model"`
	Messages       []openAIMessage `json:"messages"`
	Tools          []wireTool      `json:"tools,omitempty"`
	Format         *openAIFormat   `json:"response_format,omitempty"`
	MaxTokens      int             `json:"max_tokens,omitempty"`
	Temperature    float64         `json:"temperature"`
	Stream         bool            `json:"stream"`
	StreamOptions  map[string]bool `json:"stream_options"`
	TemplateValues map[string]bool `json:"chat_template_kwargs,omitempty"`

	TopP            float64 `json:"top_p,omitempty"`
	TopK            int     `json:"top_k,omitempty"`
	PresencePenalty float64 `json:"presence_penalty"` // 0 overrides the server's default

	// Fields of a single server.
	LMStudioRepeatPenalty   float64 `json:"repeat_penalty,omitempty"`
	LMStudioReasoningEffort string  `json:"reasoning_effort,omitempty"`
	LlamaCppReasoningBudget int     `json:"reasoning_budget_tokens,omitempty"`
	LlamaCppThinkingBudget  int     `json:"thinking_budget_tokens,omitempty"` // the only name in build b9222
	VLLMReasoningBudget     int     `json:"thinking_token_budget,omitempty"`
}

type openAIFormat struct {
	Type   string `json:"type"`
	Schema struct {
		Name   string          `json:"name"`
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema"`
}

type openAIMessage struct {
	Role             string       `json:"role"`
	Content          string       `json:"content"`
	ReasoningContent string       `json:"reasoning_content,omitempty"`
	Reasoning        string       `json:"reasoning,omitempty"`
	Calls            []openAICall `json:"tool_calls,omitempty"`
	CallID           string       `json:"tool_call_id,omitempty"`
}

type openAICall struct {
	Index    int    `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"` // a JSON string; some server versions send an object
	} `json:"function"`
}

func (m *Model) encodeOpenAIRequest(request Request, sampling samplingParameters) ([]byte, error) {
	payload := openAIRequest{
		Model: m.Name, Tools: convertToWireTools(request.Tools), MaxTokens: sampling.maxTokens, Temperature: sampling.temperature,
		TopP: sampling.topP, TopK: sampling.topK, Stream: true, StreamOptions: map[string]bool{"include_usage": true},
	}
	if sampling.enableReasoning != nil {
		payload.TemplateValues = map[string]bool{"enable_thinking": *sampling.enableReasoning}
	}
	if request.Schema != nil {
		payload.Format = &openAIFormat{Type: "json_schema"}
		payload.Format.Schema.Name, payload.Format.Schema.Schema = "reply", request.Schema
	}
	for _, message := range request.Messages {
		wireMessage := openAIMessage{Role: message.Role, Content: message.Content, ReasoningContent: message.Reasoning}
		for _, call := range message.Calls {
			if message.Role == RoleTool {
				wireMessage.CallID = call.ID
				break
			}
			wireCall := openAICall{ID: call.ID, Type: "function"}
			wireCall.Function.Name = call.Name
			wireCall.Function.Arguments, _ = json.Marshal(call.Arguments)
			wireMessage.Calls = append(wireMessage.Calls, wireCall)
		}
		payload.Messages = append(payload.Messages, wireMessage)
	}
	switch m.Server.Kind {
	case LlamaCpp:
		payload.LlamaCppReasoningBudget, payload.LlamaCppThinkingBudget = sampling.reasoningBudget, sampling.reasoningBudget
	case LMStudio:
		m.adaptRequestForLMStudio(&payload, sampling)
	case VLLM:
		adaptRequestForVLLM(&payload, sampling)
	}
	return json.Marshal(payload)
}

type openAIChunk struct {
	Error   json.RawMessage
	Choices []struct {
		Delta        openAIMessage
		FinishReason string `json:"finish_reason"`
		Text         string // of a text completion
		Logprobs     struct {
			Content []wireTokenLogprobs
			ByToken []map[string]float64 `json:"top_logprobs"` // vLLM's form
		}
	}
	Usage *struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		Details          struct {
			CachedTokens int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	Timings struct {
		TokensPerSecond float64 `json:"predicted_per_second"`
	}
}

// decodeOpenAILine adds one server-sent event line to accumulator. It returns the payload if it is an error or invalid JSON.
func decodeOpenAILine(line []byte, accumulator *streamAccumulator) (errorBody []byte) {
	field, data, _ := bytes.Cut(line, []byte(":"))
	data = bytes.TrimSpace(data)
	switch {
	case string(field) == "error":
		return bytes.Clone(data)
	case string(field) != "data" || len(data) == 0:
		return nil
	case string(data) == "[DONE]":
		accumulator.isFinished, accumulator.isClosed = true, true
		return nil
	}
	var chunk openAIChunk
	if json.Unmarshal(data, &chunk) != nil || len(chunk.Error) > 0 && string(chunk.Error) != "null" {
		return bytes.Clone(data)
	}
	for _, choice := range chunk.Choices {
		accumulator.recordFirstTokens(choice.Logprobs.Content, choice.Logprobs.ByToken)
		accumulator.addText(choice.Text)
		accumulator.addReasoning(cmp.Or(choice.Delta.ReasoningContent, choice.Delta.Reasoning))
		accumulator.addContent(choice.Delta.Content)
		for _, call := range choice.Delta.Calls {
			var arguments string
			if json.Unmarshal(call.Function.Arguments, &arguments) != nil {
				arguments = string(call.Function.Arguments)
			}
			accumulator.addToolCall(call.Index, call.ID, call.Function.Name, arguments)
		}
		accumulator.isFinished = accumulator.isFinished || choice.FinishReason != ""
		accumulator.result.IsTruncated = accumulator.result.IsTruncated || choice.FinishReason == "length"
	}
	if chunk.Usage != nil {
		accumulator.result.Usage = Usage{chunk.Usage.PromptTokens, chunk.Usage.Details.CachedTokens, chunk.Usage.CompletionTokens, chunk.Timings.TokensPerSecond}
	}
	return nil
}

type openAIModelList struct {
	Data []struct {
		ID          string
		OwnedBy     string `json:"owned_by"`
		ContextSize int    `json:"max_model_len"`
		Status      struct{ Value string }
		Meta        struct {
			Parameters float64 `json:"n_params"`
			Size       int64
		}
	}
}

func (s *Server) listOpenAIModels(ctx context.Context) ([]ModelInfo, error) {
	list, err := fetchJSON[openAIModelList](ctx, s, "/v1/models", nil)
	var models []ModelInfo
	for _, m := range list.Data {
		info := ModelInfo{Name: m.ID, ContextSize: m.ContextSize, IsLoaded: m.Status.Value == "loaded", IsCloud: isCloudName(m.ID), Revision: fmt.Sprint(m.Meta.Size)}
		info.needsLoad = s.Kind == LlamaCpp && m.Status.Value != "" && !info.IsLoaded
		if m.Meta.Parameters > 0 {
			info.ParameterSize = fmt.Sprintf("%.1fB", m.Meta.Parameters/1e9)
			info.Quantisation = fmt.Sprintf("%.1f-bit", float64(m.Meta.Size)*8/m.Meta.Parameters)
		}
		models = append(models, info)
	}
	return models, err
}
