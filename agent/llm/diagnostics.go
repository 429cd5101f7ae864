package llm

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"time"
)

// GetGPUFraction returns the fraction of the loaded model that is in GPU memory. Only Ollama reports it.
func (m *Model) GetGPUFraction(ctx context.Context) (fraction float64, isKnown bool) {
	if m.Server.Kind != Ollama {
		return 0, false
	}
	running, _ := fetchJSON[struct{ Models []ollamaModel }](ctx, m.Server, "/api/ps", nil) // on error, the fraction is unknown
	for _, loaded := range running.Models {
		if loaded.Name == m.Name && loaded.Size > 0 {
			return float64(loaded.SizeInVRAM) / float64(loaded.Size), true
		}
	}
	return 0, false
}

// GetSpeculationFlags returns the server flags that enable n-gram speculative decoding, which no request can enable.
// It returns "" if the server has no such flags or reports that speculative decoding is on. vLLM does not report it.
func (m *Model) GetSpeculationFlags(ctx context.Context) string {
	switch m.Server.Kind {
	case VLLM:
		return `--speculative-config '{"method":"ngram","num_speculative_tokens":15,"prompt_lookup_max":4}'`
	case LlamaCpp:
		slots, _ := fetchJSON[[]struct{ Speculative bool }](ctx, m.Server, "/slots?model="+url.QueryEscape(m.Name), nil) // the route can be disabled
		if len(slots) == 0 || !slots[0].Speculative {
			return "--spec-type ngram-simple --spec-ngram-simple-size-n 4 --spec-ngram-simple-size-m 15"
		}
	}
	return ""
}

// IsPromptCacheReused sends a new prompt of about 300 tokens, then an extension of it, as in two steps
// of a turn. It reports whether the server's cached token count, or else its latency, shows reuse.
func (m *Model) IsPromptCacheReused(ctx context.Context) (bool, error) {
	const negligibleLatency = 150 * time.Millisecond
	if err := m.PreloadModel(ctx); err != nil {
		return false, err
	}
	prompt := rand.Text() + "\n"
	for i := range 30 {
		prompt += fmt.Sprintf("Line %d of the sample text.\n", i)
	}
	messages := []Message{NewUserMessage(prompt + "Reply with OK."), NewAssistantMessage("OK"), NewUserMessage("Again.")}
	var latencies []time.Duration
	var reply Reply
	for _, messageCount := range []int{1, len(messages)} {
		request, startTime := m.template.adaptRequest(Request{Messages: messages[:messageCount], MaxTokens: 1}), time.Now()
		sampling := m.resolveSamplingParameters(request)
		sampling.maxTokens, sampling.omitsServerBudget = 1, true // no allowance for reasoning, so that the latency is that of the prompt
		var err error
		if reply, err = m.streamOnce(ctx, request, sampling); err != nil {
			return false, err
		}
		latencies = append(latencies, time.Since(startTime))
	}
	if usage := reply.Usage; usage.CachedTokens > 0 {
		return usage.CachedTokens > usage.PromptTokens/2, nil
	}
	return latencies[1] < max(latencies[0]*2/3, negligibleLatency), nil
}
