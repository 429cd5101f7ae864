package llm

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// Bounds of the token limit of a request without MaxTokens. The minimum applies when the prompt estimate fills the context.
	minReplyTokens, maxReplyTokens = 256, 16384
	maxReasoningBudget             = 4096
)

// samplingValues are sent as given. A zero topP or topK keeps the server's default.
type samplingValues struct {
	temperature, topP float64
	topK              int
}

type familySampling struct {
	namePart          string // matched against the model's architecture and name
	reasoning, direct samplingValues
}

// samplingByFamily has the values with and without reasoning; the first matching row applies.
// Presence and repetition penalties are always disabled, because an edit must repeat the file's text exactly.
var samplingByFamily = []familySampling{
	{"qwen3", samplingValues{0.6, 0.95, 20}, samplingValues{0.7, 0.8, 20}},   // from the model cards of Qwen3 and Qwen3.5
	{"", samplingValues{temperature: 0.6}, samplingValues{temperature: 0.1}}, // reasoning loops under near-greedy sampling
}

// samplingParameters are a request's parameters after applying Options and the defaults.
type samplingParameters struct {
	samplingValues
	enableReasoning   *bool
	maxTokens         int  // includes reasoning; 0 leaves the limit to the server
	reasoningBudget   int  // in tokens; 0 for no limit
	omitsServerBudget bool // only the client enforces reasoningBudget
}

func (m *Model) resolveSamplingParameters(request Request) samplingParameters {
	s := samplingParameters{
		enableReasoning: m.options.EnableReasoning, maxTokens: cmp.Or(request.MaxTokens, maxReplyTokens),
		reasoningBudget: min(m.ContextSize/8, maxReasoningBudget),
	}
	if request.MaxTokens > 0 && s.enableReasoning == nil {
		s.enableReasoning = new(false)
	}
	if request.MaxTokens > 0 && (m.CanReason || *s.enableReasoning || m.template.mayOpenThinkTag) { // some models reason even when reasoning is disabled
		s.maxTokens += m.ContextSize / 4
	}
	s.maxTokens = min(s.maxTokens, max(m.ContextSize-request.EstimateTokens(), minReplyTokens))
	s.samplingValues = m.selectSamplingValues(m.CanReason && *cmp.Or(s.enableReasoning, new(!m.template.isReasoningOffByDefault)))
	s.temperature = cmp.Or(request.Temperature, s.temperature)
	return s
}

func (m *Model) selectSamplingValues(isReasoning bool) samplingValues {
	name := strings.ToLower(m.architecture + " " + m.Name)
	row := samplingByFamily[slices.IndexFunc(samplingByFamily, func(row familySampling) bool { return strings.Contains(name, row.namePart) })]
	if isReasoning {
		return row.reasoning
	}
	return row.direct
}
