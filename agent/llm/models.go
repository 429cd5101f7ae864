package llm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	fallbackContextSize = 8192  // assumed if the server reports no context size
	defaultContextSize  = 16384 // requested from Ollama and LM Studio, unless the model's maximum is smaller
	vllmSlotCount       = 8     // vLLM batches far more requests, and does not report its limit
)

// ModelInfo is the model metadata that a server reports. Any field except Name may be empty.
type ModelInfo struct {
	Name          string
	ParameterSize string // such as "8.2B"
	Quantisation  string
	Revision      string // changes when the model does
	ContextSize   int    // in tokens
	IsLoaded      bool
	IsCloud       bool // Ollama would forward its requests to another machine
	CanReason     bool
	SlotCount     int // the requests that the server runs at once; 0 if unknown

	architecture string
	template     templateTraits
	needsLoad    bool // LM Studio or a llama-server router has not loaded it
}

// Options are the user's settings for a model.
type Options struct {
	ContextSize     int           // requested from Ollama, and from LM Studio for an unloaded model; otherwise it can only lower the context size. 0 selects the default
	EnableReasoning *bool         // nil uses the model's default
	StallTimeout    time.Duration // maximum interval between chunks after the first. 0 selects the default
	// StartProgress, if set, is called when OpenModel waits for the model to load. It returns the function that is called afterwards.
	StartProgress func(label string) func()
}

// Model is an opened model, ready for StreamChat. Its ContextSize is the effective context size.
type Model struct {
	ModelInfo
	Server *Server

	// SchemaWarning explains, if the server is known to ignore Request.Schema for this model, how to correct that.
	SchemaWarning string

	options       Options
	isLoadPending bool // loadLMStudioModel must load it
}

// ListModels returns the server's chat models.
func (s *Server) ListModels(ctx context.Context) ([]ModelInfo, error) {
	switch s.Kind {
	case Ollama:
		return s.listOllamaModels(ctx)
	case LMStudio:
		return s.listLMStudioModels(ctx)
	default:
		return s.listOpenAIModels(ctx)
	}
}

// OpenModel fetches the metadata of the named model, for which only a llama-server router loads it. It rejects Ollama cloud models.
func (s *Server) OpenModel(ctx context.Context, name string, options Options) (*Model, error) {
	if isCloudName(name) {
		return nil, newCloudModelError(name)
	}
	models, err := s.ListModels(ctx)
	if err != nil && !HasCause(err, CauseRouteNotFound) {
		return nil, err
	}
	modelIndex := slices.IndexFunc(models, func(m ModelInfo) bool {
		return strings.EqualFold(m.Name, name) || strings.EqualFold(m.Name, name+":latest")
	})
	model := &Model{ModelInfo: ModelInfo{Name: name}, Server: s, options: options}
	switch {
	case modelIndex >= 0:
		model.ModelInfo = models[modelIndex]
	case s.Kind == LlamaCpp && len(models) == 1: // llama-server serves its only model under any name
		model.ModelInfo = models[0]
	case s.Kind == Ollama:
		return nil, &Error{CauseModelNotFound, fmt.Sprintf("%s has no model %q; download it with ollama pull, or choose one from git mc models", s, name)}
	case s.Kind != OpenAICompatible:
		return nil, &Error{CauseModelNotFound, fmt.Sprintf("%s has no model %q; choose one from git mc models", s, name)}
	}
	switch s.Kind {
	case Ollama:
		return model, model.readOllamaDetails(ctx)
	case LlamaCpp:
		if err := model.readLlamaCppProps(ctx); err != nil {
			return nil, err
		}
	case LMStudio:
		model.selectLMStudioContextSize()
	default: // the template is unknown
		if s.Kind == VLLM {
			model.SlotCount = vllmSlotCount
		}
		model.template = templateTraits{mayOpenThinkTag: true, rejectsParallelCalls: strings.Contains(strings.ToLower(name), "llama")}
	}
	serverContextSize := cmp.Or(model.ContextSize, options.ContextSize, fallbackContextSize)
	model.ContextSize = min(serverContextSize, cmp.Or(options.ContextSize, serverContextSize))
	return model, nil
}

// PreloadModel makes Ollama or LM Studio load the model before the first request. It is a no-op for other servers.
func (m *Model) PreloadModel(ctx context.Context) error {
	if m.Server.Kind != Ollama {
		return m.loadLMStudioModel(ctx)
	}
	_, err := m.StreamChat(ctx, Request{})
	return err
}
