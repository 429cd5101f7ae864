package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	ollamaPort = "11434"
	// ollamaToolCallTimeout replaces stallTimeout for requests with tools: Ollama streams
	// nothing while the model generates a tool call, which may contain a whole file.
	ollamaToolCallTimeout = 20 * time.Minute
)

// parseOllamaHost parses OLLAMA_HOST as Ollama does: the port defaults to ollamaPort unless setting has a scheme.
func parseOllamaHost(setting string) string {
	setting = strings.Trim(setting, " \"'")
	if strings.Contains(setting, "://") {
		return setting
	}
	address, path, _ := strings.Cut(setting, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		port = ollamaPort
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port) + "/" + path
}

func isCloudName(name string) bool {
	_, tag, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	return tag == "cloud" || strings.HasSuffix(tag, ":cloud") || strings.HasSuffix(tag, "-cloud")
}

func newCloudModelError(name string) error {
	return &Error{CauseOther, fmt.Sprintf("%q is a cloud model: Ollama would send your code to another machine; choose a local one from git mc models", name)}
}

type ollamaModel struct {
	Name                string
	Digest              string
	RemoteHost          string `json:"remote_host"`
	RemoteModel         string `json:"remote_model"`
	Capabilities        []string
	Template, Modelfile string
	Size                int64
	SizeInVRAM          int64                      `json:"size_vram"`
	ModelInfo           map[string]json.RawMessage `json:"model_info"`
	Details             struct {
		Family, Format string
		Size           string `json:"parameter_size"`
		Quantisation   string `json:"quantization_level"`
	}
}

func (m ollamaModel) isCloud() bool {
	return m.RemoteHost != "" || m.RemoteModel != "" || isCloudName(m.Name)
}

func (s *Server) listOllamaModels(ctx context.Context) ([]ModelInfo, error) {
	type list struct {
		Entries []ollamaModel `json:"models"`
	}
	stored, err := fetchJSON[list](ctx, s, "/api/tags", nil)
	if err != nil {
		return nil, err
	}
	running, _ := fetchJSON[list](ctx, s, "/api/ps", nil) // on error, no model is marked as loaded
	var models []ModelInfo
	for _, m := range stored.Entries {
		if strings.Contains(m.Details.Family, "bert") || slices.Contains(m.Capabilities, "embedding") {
			continue
		}
		models = append(models, ModelInfo{
			Name: m.Name, ParameterSize: m.Details.Size, Quantisation: m.Details.Quantisation, Revision: m.Digest, IsCloud: m.isCloud(),
			IsLoaded: slices.ContainsFunc(running.Entries, func(r ollamaModel) bool { return r.Name == m.Name }),
		})
	}
	return models, nil
}

func (m *Model) readOllamaDetails(ctx context.Context) error {
	if m.IsCloud {
		return newCloudModelError(m.Name)
	}
	body, _ := json.Marshal(map[string]string{"model": m.Name})
	details, err := fetchJSON[ollamaModel](ctx, m.Server, "/api/show", body)
	if err != nil {
		return err
	}
	if details.isCloud() {
		return newCloudModelError(m.Name)
	}
	m.CanReason = slices.Contains(details.Capabilities, "thinking")
	m.ContextSize = cmp.Or(m.options.ContextSize, defaultContextSize)
	m.template = analyzeOllamaTemplate(details)
	if details.Details.Format == "safetensors" || strings.Contains(m.Name, "-mlx") {
		m.SchemaWarning = m.Server.checkOllamaMLXVersion(ctx)
	}
	m.architecture = strings.Trim(string(details.ModelInfo["general.architecture"]), `"`)
	if maxContextSize, _ := strconv.Atoi(string(details.ModelInfo[m.architecture+".context_length"])); maxContextSize > 0 {
		m.ContextSize = min(m.ContextSize, maxContextSize)
	}
	return nil
}

// analyzeOllamaTemplate returns the traits of a model's template. A built-in renderer
// replaces the template, and a Jinja template matches none of the Go template fields.
func analyzeOllamaTemplate(details ollamaModel) templateTraits {
	if strings.Contains(details.Modelfile, "\nRENDERER ") || strings.Contains(details.Modelfile, "\nPARSER ") {
		return templateTraits{}
	}
	contains := func(text string) bool { return strings.Contains(details.Template, text) }
	traits := templateTraits{
		textTools:            detectTextToolFormat(details.Template),
		movesSystemPrompt:    isMistralInstructTemplate(details.Template),
		mayOpenThinkTag:      contains(thinkOpenTag) && !contains("/no_think"),
		rejectsParallelCalls: contains("single tool-calls"),
	}
	traits.canPrefillReasoning = traits.textTools == qwenToolFormat && contains(".Thinking")
	return traits
}

// checkOllamaMLXVersion returns a warning if the MLX engine of this Ollama version ignores schemas, else "".
func (s *Server) checkOllamaMLXVersion(ctx context.Context) string {
	response, _ := fetchJSON[struct{ Version string }](ctx, s, "/api/version", nil) // on error, the version compares as 0.0.0
	version := make([]int, 3)
	_, _ = fmt.Sscanf(response.Version, "%d.%d.%d", &version[0], &version[1], &version[2])
	if slices.Compare(version, []int{0, 32, 15}) > 0 {
		return ""
	}
	return "Ollama up to 0.32.15 does not enforce JSON schemas on MLX models; upgrade it, or use a GGUF tag (one without -mlx)"
}

// detectRepetitionAbort reports whether an unfinished stream ended in repeated chunks, and marks the reply if so.
func (a *streamAccumulator) detectRepetitionAbort() bool {
	if a.isFinished || a.identicalChunkCount < 25 {
		return false
	}
	a.result.HasRepetition, a.result.IsTruncated = true, true
	return true
}
