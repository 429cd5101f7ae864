package llm

import (
	"bytes"
	"encoding/json"
)

const ollamaKeepAlive = "30m"

type ollamaRequest struct {
	Model     string          `json:"model"`
	Messages  []ollamaMessage `json:"messages,omitzero"`
	Tools     []wireTool      `json:"tools,omitempty"`
	Format    json.RawMessage `json:"format,omitempty"`
	Think     *bool           `json:"think,omitempty"`
	Stream    bool            `json:"stream"`
	Truncate  bool            `json:"truncate"` // Truncate and Shift are false; otherwise Ollama silently drops history
	Shift     bool            `json:"shift"`
	KeepAlive string          `json:"keep_alive"`
	Options   ollamaOptions   `json:"options"`

	// Fields of a text completion.
	Prompt      string `json:"prompt,omitempty"`
	IsRaw       bool   `json:"raw,omitempty"`
	HasLogprobs bool   `json:"logprobs,omitempty"`
	TopLogprobs int    `json:"top_logprobs,omitempty"`
}

type ollamaOptions struct {
	ContextSize     int      `json:"num_ctx"`
	MaxTokens       int      `json:"num_predict,omitempty"`
	Temperature     float64  `json:"temperature"`
	TopP            float64  `json:"top_p,omitempty"`
	TopK            int      `json:"top_k,omitempty"`
	RepeatPenalty   float64  `json:"repeat_penalty"`   // 1 disables the penalty
	PresencePenalty float64  `json:"presence_penalty"` // 0 overrides the value of the model's tag
	Seed            int      `json:"seed,omitempty"`
	Stop            []string `json:"stop,omitempty"`
}

type ollamaMessage struct {
	Role     string       `json:"role"`
	Content  string       `json:"content"`
	Thinking string       `json:"thinking,omitempty"`
	Calls    []ollamaCall `json:"tool_calls,omitempty"`
	ToolName string       `json:"tool_name,omitempty"`
	CallID   string       `json:"tool_call_id,omitempty"`
}

type ollamaCall struct {
	ID       string `json:"id,omitempty"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

// encodeOllamaRequest uses the same load options for every request, because a change reloads the model.
func (m *Model) encodeOllamaRequest(request Request, sampling samplingParameters) ([]byte, error) {
	payload := ollamaRequest{
		Model: m.Name, Messages: []ollamaMessage{}, Tools: convertToWireTools(request.Tools), Format: request.Schema, Stream: true, KeepAlive: ollamaKeepAlive,
		Options: ollamaOptions{ContextSize: m.ContextSize, MaxTokens: sampling.maxTokens, Temperature: sampling.temperature, TopP: sampling.topP, TopK: sampling.topK, RepeatPenalty: 1},
	}
	if m.CanReason {
		payload.Think = sampling.enableReasoning
	}
	for _, message := range request.Messages {
		wireMessage := ollamaMessage{Role: message.Role, Content: message.Content, Thinking: message.Reasoning}
		for _, call := range message.Calls {
			if message.Role == RoleTool {
				wireMessage.ToolName, wireMessage.CallID = call.Name, call.ID
				break
			}
			wireCall := ollamaCall{ID: call.ID}
			wireCall.Function.Name, wireCall.Function.Arguments = call.Name, json.RawMessage(call.Arguments)
			wireMessage.Calls = append(wireMessage.Calls, wireCall)
		}
		payload.Messages = append(payload.Messages, wireMessage)
	}
	return json.Marshal(payload)
}

// decodeOllamaLine adds one stream line to accumulator. It returns the line if it is an error or invalid JSON.
func decodeOllamaLine(line []byte, accumulator *streamAccumulator) (errorBody []byte) {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	var chunk struct {
		Message          ollamaMessage
		Response         string // of a text completion
		Logprobs         []wireTokenLogprobs
		Error            string
		Done             bool
		DoneReason       string  `json:"done_reason"`
		PromptTokens     int     `json:"prompt_eval_count"`
		CompletionTokens int     `json:"eval_count"`
		Nanoseconds      float64 `json:"eval_duration"`
	}
	if json.Unmarshal(line, &chunk) != nil || chunk.Error != "" {
		return bytes.Clone(line)
	}
	accumulator.recordFirstTokens(chunk.Logprobs, nil)
	accumulator.addText(chunk.Response)
	accumulator.addReasoning(chunk.Message.Thinking)
	accumulator.addContent(chunk.Message.Content)
	for _, call := range chunk.Message.Calls {
		accumulator.addToolCall(len(accumulator.calls), call.ID, call.Function.Name, string(call.Function.Arguments))
	}
	if chunk.Done {
		accumulator.isFinished, accumulator.isClosed = true, true
		accumulator.result.IsTruncated = accumulator.result.IsTruncated || chunk.DoneReason == "length"
		accumulator.result.Usage = Usage{PromptTokens: chunk.PromptTokens, CompletionTokens: chunk.CompletionTokens}
		if chunk.Nanoseconds > 0 {
			accumulator.result.Usage.TokensPerSecond = float64(chunk.CompletionTokens) / chunk.Nanoseconds * 1e9
		}
	}
	return nil
}
