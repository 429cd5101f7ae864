package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"
)

// llamaCppPostToolCallTimeout replaces stallTimeout after a complete tool call: llama-server discards
// the tokens that follow the calls, and a small model can generate them until the context is full.
const llamaCppPostToolCallTimeout = 30 * time.Second

// canOmitFinishChunk reports whether a stall ends the reply successfully, which is
// the case on llama-server after a complete tool call.
func (s *Server) canOmitFinishChunk(accumulator *streamAccumulator) bool {
	return s.Kind == LlamaCpp && accumulator.isLastToolCallComplete()
}

// readLlamaCppProps queries llama-server for the effective context size and the template's traits.
func (m *Model) readLlamaCppProps(ctx context.Context) error {
	path := "/props?model=" + url.QueryEscape(m.Name)
	if m.needsLoad {
		if err := m.loadRouterModel(ctx, path); err != nil {
			return err
		}
	}
	props, err := fetchJSON[struct {
		Template     string `json:"chat_template"`
		SlotCount    int    `json:"total_slots"`
		Capabilities struct {
			SupportsParallelCalls *bool `json:"supports_parallel_tool_calls"`
			SupportsCalls         *bool `json:"supports_tool_calls"`
		} `json:"chat_template_caps"`
		Settings struct {
			ContextSize int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}](ctx, m.Server, path, nil)
	if err != nil && !HasCause(err, CauseRouteNotFound) { // a proxy may expose only the OpenAI routes
		return err
	}
	m.ContextSize, m.SlotCount = props.Settings.ContextSize, props.SlotCount
	m.CanReason = strings.Contains(props.Template, "think") || strings.Contains(props.Template, "analysis")
	m.template.rejectsParallelCalls = !*cmp.Or(props.Capabilities.SupportsParallelCalls, new(true))
	m.template.movesSystemPrompt = isMistralInstructTemplate(props.Template)
	if !*cmp.Or(props.Capabilities.SupportsCalls, new(true)) && strings.Contains(props.Template, "<tool_call>") {
		m.template.textTools = qwenToolFormat // the template asks for calls but omits them from the history, as SmolLM3's does
	}
	m.template.mayOpenThinkTag = props.Template == ""
	if m.CanReason { // a rendered prompt that ends in a closing think tag disables reasoning
		body, _ := json.Marshal(openAIRequest{Model: m.Name, Messages: []openAIMessage{{Role: RoleUser, Content: "?"}}})
		rendered, _ := fetchJSON[struct{ Prompt string }](ctx, m.Server, "/apply-template", body)
		m.template.isReasoningOffByDefault = strings.HasSuffix(strings.TrimSpace(rendered.Prompt), thinkCloseTag)
		m.template.mayOpenThinkTag = rendered.Prompt == "" || strings.HasSuffix(strings.TrimSpace(rendered.Prompt), thinkOpenTag)
	}
	return nil
}

// loadRouterModel requests propsPath, to which a router responds once it has loaded
// the model. It then reads the model's size, which a router lists only after that.
func (m *Model) loadRouterModel(ctx context.Context, propsPath string) error {
	if m.options.StartProgress != nil {
		defer m.options.StartProgress("loading " + m.Name)()
	}
	if _, err := m.Server.fetchBody(ctx, propsPath, nil, firstTokenTimeout); err != nil {
		return err
	}
	models, err := m.Server.listOpenAIModels(ctx)
	if index := slices.IndexFunc(models, func(info ModelInfo) bool { return info.Name == m.Name }); index >= 0 {
		m.ModelInfo = models[index]
	}
	return err
}
