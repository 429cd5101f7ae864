package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
)

type lmStudioModel struct {
	Type, Key      string
	Architecture   string
	Size           string `json:"params_string"`
	Quantization   struct{ Name string }
	MaxContextSize int `json:"max_context_length"`
	Capabilities   struct {
		Reasoning *struct {
			AllowedOptions []string `json:"allowed_options"`
			Default        string
		}
	}
	Instances []struct {
		Config struct {
			ContextSize int `json:"context_length"`
			SlotCount   int `json:"parallel"`
		}
	} `json:"loaded_instances"`
}

func (s *Server) listLMStudioModels(ctx context.Context) ([]ModelInfo, error) {
	list, _ := fetchJSON[struct{ Models []lmStudioModel }](ctx, s, "/api/v1/models", nil)
	if len(list.Models) == 0 { // versions before 0.4 have only the OpenAI model list
		return s.listOpenAIModels(ctx)
	}
	var models []ModelInfo
	for _, m := range list.Models {
		info := ModelInfo{Name: m.Key, ParameterSize: m.Size, Quantisation: m.Quantization.Name, ContextSize: m.MaxContextSize, architecture: m.Architecture, needsLoad: len(m.Instances) == 0}
		if !info.needsLoad {
			info.IsLoaded, info.ContextSize, info.SlotCount = true, m.Instances[0].Config.ContextSize, m.Instances[0].Config.SlotCount
		}
		if reasoning := m.Capabilities.Reasoning; reasoning != nil {
			info.CanReason = true
			info.template = templateTraits{mayOpenThinkTag: true, isReasoningOffByDefault: reasoning.Default == "off", canDisableReasoning: slices.Contains(reasoning.AllowedOptions, "off")}
		}
		if m.Type != "embedding" {
			models = append(models, info)
		}
	}
	return models, nil
}

// selectLMStudioContextSize sets the context size with which loadLMStudioModel loads the model.
func (m *Model) selectLMStudioContextSize() {
	if m.isLoadPending = m.needsLoad; m.isLoadPending {
		requestedSize := cmp.Or(m.options.ContextSize, defaultContextSize)
		m.ContextSize = min(requestedSize, cmp.Or(m.ContextSize, requestedSize))
	}
}

// loadLMStudioModel loads the model once with its context size. Loading on demand would use a smaller one.
func (m *Model) loadLMStudioModel(ctx context.Context) error {
	m.Server.loadMutex.Lock()
	defer m.Server.loadMutex.Unlock()
	if !m.isLoadPending {
		return nil
	}
	body, _ := json.Marshal(struct {
		Model       string `json:"model"`
		ContextSize int    `json:"context_length"`
	}{m.Name, m.ContextSize})
	_, err := m.Server.fetchBody(ctx, "/api/v1/models/load", body, firstTokenTimeout)
	m.isLoadPending = err != nil
	return err
}

// adaptRequestForLMStudio sets the fields that LM Studio reads instead of the common ones.
func (m *Model) adaptRequestForLMStudio(payload *openAIRequest, sampling samplingParameters) {
	payload.LMStudioRepeatPenalty = 1
	if m.template.canDisableReasoning && sampling.enableReasoning != nil && !*sampling.enableReasoning {
		payload.LMStudioReasoningEffort = "none" // enable_thinking is ignored
	}
}
