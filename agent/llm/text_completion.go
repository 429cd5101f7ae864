package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
)

// TextRequest asks for the continuation of a text, without the chat template. Unlike a prefilled
// chat reply, that works on every supported server, and a model cannot reason or add prose first.
type TextRequest struct {
	Prefix    string
	MaxTokens int
	// Temperature 0 decodes greedily.
	Temperature float64
	// Seed makes a sample reproducible unless it is 0.
	Seed int
	// Stop lists strings that end the reply and are not part of it.
	Stop []string
	// ShouldStopStream is as in Request.
	ShouldStopStream func(content string) bool
	// AlternativeCount requests Reply.FirstTokens. It is at most 20.
	AlternativeCount int
}

// TokenProbability is a token and its probability before sampling.
type TokenProbability struct {
	Text        string
	Probability float64
}

// CompleteText streams the continuation of request.Prefix. Its whitespace is kept.
func (m *Model) CompleteText(ctx context.Context, request TextRequest) (Reply, error) {
	if err := m.loadLMStudioModel(ctx); err != nil {
		return Reply{}, err
	}
	stream := streamRequest{path: "/v1/completions", decode: decodeOpenAILine, chunkTimeout: stallTimeout}
	encode := m.encodeOpenAITextRequest
	if m.Server.Kind == Ollama {
		stream.path, stream.decode, encode = "/api/generate", decodeOllamaLine, m.encodeOllamaTextRequest
	}
	var err error
	if stream.body, err = encode(request); err != nil {
		return Reply{}, err
	}
	// The message serves the token estimate for a stream that ends before its usage.
	stream.accumulator.request = Request{Messages: []Message{{Content: request.Prefix}}, ShouldStopStream: request.ShouldStopStream}
	reply, err := m.readStream(ctx, stream)
	if reply.Usage.CompletionTokens <= 1 { // the first token comes with the prompt, so its time says nothing
		reply.Usage.TokensPerSecond = 0
	}
	return reply, err
}

func (m *Model) encodeOpenAITextRequest(request TextRequest) ([]byte, error) {
	payload := struct {
		Model           string          `json:"model"`
		Prompt          string          `json:"prompt"`
		MaxTokens       int             `json:"max_tokens"`
		Temperature     float64         `json:"temperature"`
		Seed            int             `json:"seed,omitempty"`
		Stop            []string        `json:"stop,omitempty"`
		Logprobs        int             `json:"logprobs,omitempty"`
		PresencePenalty float64         `json:"presence_penalty"`
		RepeatPenalty   float64         `json:"repeat_penalty,omitempty"`
		Stream          bool            `json:"stream"`
		StreamOptions   map[string]bool `json:"stream_options"`
	}{
		Model: m.Name, Prompt: request.Prefix, MaxTokens: request.MaxTokens, Temperature: request.Temperature, Seed: request.Seed,
		Stop: request.Stop, Stream: true, StreamOptions: map[string]bool{"include_usage": true},
	}
	switch m.Server.Kind {
	case LlamaCpp, VLLM: // mlx_lm.server rejects a number here
		payload.Logprobs = request.AlternativeCount
	case LMStudio:
		payload.RepeatPenalty = 1
	}
	return json.Marshal(payload)
}

func (m *Model) encodeOllamaTextRequest(request TextRequest) ([]byte, error) {
	return json.Marshal(ollamaRequest{
		Model: m.Name, Prompt: request.Prefix, IsRaw: true, Stream: true, KeepAlive: ollamaKeepAlive,
		HasLogprobs: request.AlternativeCount > 0, TopLogprobs: request.AlternativeCount,
		Options: ollamaOptions{ContextSize: m.ContextSize, MaxTokens: request.MaxTokens, Temperature: request.Temperature,
			Seed: request.Seed, Stop: request.Stop, RepeatPenalty: 1},
	})
}

// wireTokenLogprobs is one generated token as Ollama and llama-server report it.
type wireTokenLogprobs struct {
	Top []struct {
		Token   string
		Logprob float64
	} `json:"top_logprobs"`
}

// addText appends a chunk of a text completion. Call it after recordFirstTokens.
func (a *streamAccumulator) addText(chunk string) {
	if chunk != "" {
		a.appendChunk(&a.content, chunk)
		a.checkStopCondition()
	}
}

// recordFirstTokens stores the alternatives of tokens[0] if it is the reply's first token.
func (a *streamAccumulator) recordFirstTokens(tokens []wireTokenLogprobs, byToken []map[string]float64) {
	if a.chunkCount > 0 || a.result.FirstTokens != nil {
		return
	}
	var alternatives []TokenProbability
	if len(tokens) > 0 {
		for _, top := range tokens[0].Top {
			alternatives = append(alternatives, TokenProbability{top.Token, math.Exp(top.Logprob)})
		}
	} else if len(byToken) > 0 {
		for text, logprob := range byToken[0] {
			alternatives = append(alternatives, TokenProbability{text, math.Exp(logprob)})
		}
	}
	slices.SortFunc(alternatives, func(a, b TokenProbability) int {
		return cmp.Or(cmp.Compare(b.Probability, a.Probability), cmp.Compare(a.Text, b.Text))
	})
	a.result.FirstTokens = alternatives
}
