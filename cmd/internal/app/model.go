package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/gitops/session"
)

// recommendedModel is also the default of cmd/quickstart.sh.
const recommendedModel = "qwen3.5:9b"

// WeakToolCallingAdvice is the end of a warning about a model without reliable tool calling.
const WeakToolCallingAdvice = "replies are constrained to a schema; try " + recommendedModel + " or qwen3:8b, or git mc bench --compare-protocols"

// SetEndpoint overrides MC_ENDPOINT and mc.endpoint.
func (e *Environment) SetEndpoint(url string) { e.endpoint, e.cachedModel = url, nil }

// SetModelName overrides MC_MODEL and mc.model.
func (e *Environment) SetModelName(name string) { e.modelName, e.cachedModel = name, nil }

// GetModelOverrides returns the values passed to SetEndpoint and SetModelName.
func (e *Environment) GetModelOverrides() (endpoint, modelName string) {
	return e.endpoint, e.modelName
}

// InheritSessionModel selects the model of stored, unless SetModelName or MC_MODEL specifies one.
func (e *Environment) InheritSessionModel(stored *session.Session) {
	e.modelName = cmp.Or(e.modelName, os.Getenv("MC_MODEL"), stored.Model)
}

// ConnectServer connects to the configured endpoint, or else to the first server on a default port.
func (e *Environment) ConnectServer(ctx context.Context) (*llm.Server, error) {
	config, err := e.LoadConfig()
	if err != nil {
		return nil, err
	}
	apiKey := os.Getenv("MC_API_KEY")
	endpoint := cmp.Or(e.endpoint, os.Getenv("MC_ENDPOINT"), config.GetValue("mc.endpoint"))
	if endpoint == "" {
		server, err := llm.DiscoverServer(ctx, llm.ListDefaultEndpoints(os.Getenv("OLLAMA_HOST")), apiKey)
		if llm.HasCause(err, llm.CauseNoServer) {
			err = fmt.Errorf("%w\n%s", err, formatServerSetupHelp())
		}
		return server, err
	}
	if _, err := llm.ParseEndpoint(endpoint); err != nil {
		return nil, NewUsageError("%v", err)
	}
	return llm.ConnectServer(ctx, endpoint, apiKey)
}

// OpenModel opens the configured model, or else the only or the only loaded one.
// If there are several and canPrompt is true, it prompts and saves the selection.
func (e *Environment) OpenModel(ctx context.Context, canPrompt bool) (*llm.Model, error) {
	if e.cachedModel != nil {
		return e.cachedModel, nil
	}
	config, err := e.LoadConfig()
	if err != nil {
		return nil, err
	}
	options, err := parseModelOptions(config)
	if err != nil {
		return nil, err
	}
	server, err := e.ConnectServer(ctx)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(e.modelName, os.Getenv("MC_MODEL"), config.GetValue("mc.model"))
	if name == "" {
		if name, err = e.selectDefaultModel(ctx, server, canPrompt); err != nil {
			return nil, err
		}
	}
	options.EnableReasoning = cmp.Or(e.enableReasoning, options.EnableReasoning)
	options.StartProgress = e.frontend.StartProgress
	model, err := server.OpenModel(ctx, name, options)
	if err == nil {
		e.cachedModel = model
	}
	return model, err
}

// OpenModelAndWarnIfRemote is OpenModel for a command that sends source code
// and displays no Header, which would otherwise contain the warning.
func (e *Environment) OpenModelAndWarnIfRemote(ctx context.Context, canPrompt bool) (*llm.Model, error) {
	model, err := e.OpenModel(ctx, canPrompt)
	if err == nil && model.Server.IsRemote() {
		e.frontend.ShowWarning(FormatRemoteWarning(model.Server))
	}
	return model, err
}

// FormatRemoteWarning returns the warning for a server on another host.
func FormatRemoteWarning(server *llm.Server) string {
	return "your code leaves this machine: it goes to " + server.GetURL()
}

// ListLocalModels returns the names of server's non-cloud models, and of those
// that are loaded. It returns an error if there are no such models.
func ListLocalModels(ctx context.Context, server *llm.Server) (names, loadedNames []string, err error) {
	models, err := server.ListModels(ctx)
	for _, model := range slices.DeleteFunc(models, func(m llm.ModelInfo) bool { return m.IsCloud }) {
		if names = append(names, model.Name); model.IsLoaded {
			loadedNames = append(loadedNames, model.Name)
		}
	}
	if err == nil && len(names) == 0 {
		err = &llm.Error{Cause: llm.CauseModelNotFound, Message: fmt.Sprintf("%s has no local model; %s", server, FormatModelSetupHelp(server.Kind))}
	}
	return names, loadedNames, err
}

func (e *Environment) selectDefaultModel(ctx context.Context, server *llm.Server, canPrompt bool) (string, error) {
	names, loadedNames, err := ListLocalModels(ctx, server)
	switch {
	case err != nil:
		return "", err
	case len(names) == 1:
		return names[0], nil
	case len(loadedNames) == 1:
		return loadedNames[0], nil
	case !canPrompt:
		return "", &llm.Error{Cause: llm.CauseModelNotFound, Message: fmt.Sprintf("%s has several models (%s); choose one with --model NAME, or set a default with: git config --global mc.model NAME",
			server, strings.Join(names, ", "))}
	}
	index, err := e.frontend.SelectOption(ctx, "Which model?", names)
	if err != nil {
		return "", fmt.Errorf("no model was chosen: %w", err)
	}
	repo, err := e.OpenRepo()
	if err == nil {
		_, err = repo.RunGit("config", "--global", "--", "mc.model", names[index])
	}
	if err != nil {
		e.frontend.ShowWarning(fmt.Sprintf("cannot save mc.model: %v", err))
	} else {
		e.frontend.ShowNotice("saved as mc.model in your global git config")
	}
	return names[index], nil
}

// ResolveToolCallSupport returns the value that selects the tool-calling
// protocol: mc.toolCalling, a cached probe result or, if canProbe, a new one.
func (e *Environment) ResolveToolCallSupport(ctx context.Context, model *llm.Model, canProbe bool) (agent.ToolCallSupport, error) {
	config, err := e.LoadConfig()
	if err != nil {
		return agent.SupportUntested, err
	}
	switch setting := config.GetValue("mc.toolCalling"); setting {
	case "native":
		return agent.SupportNative, nil
	case "constrained":
		return agent.SupportWeak, nil
	case "", "auto":
	default:
		return agent.SupportUntested, NewUsageError("mc.toolCalling is %q; set it to auto, native or constrained", setting)
	}
	if support := agent.LookupToolCallSupport(model.Server, model.ModelInfo); support != agent.SupportUntested || !canProbe {
		return support, nil
	}
	return e.ProbeToolCallSupport(ctx, model)
}

// ProbeToolCallSupport tests model's tool calling while displaying a progress indicator.
func (e *Environment) ProbeToolCallSupport(ctx context.Context, model *llm.Model) (agent.ToolCallSupport, error) {
	defer e.frontend.StartProgress("loading " + model.Name + " and testing its tool calls, once")()
	return agent.ProbeToolCallSupport(ctx, model)
}

// formatServerSetupHelp returns instructions for installing a server on this platform.
func formatServerSetupHelp() string {
	install := "install it from https://ollama.com/download/linux"
	switch runtime.GOOS {
	case "darwin":
		install = "brew install ollama"
	case "windows":
		install = "winget install Ollama.Ollama"
	}
	return "For Ollama: " + install + ", start it with ollama serve, then " + FormatModelSetupHelp(llm.Ollama)
}

// FormatModelSetupHelp returns instructions for adding a model to a server of the given kind.
func FormatModelSetupHelp(kind llm.ServerKind) string {
	if kind == llm.Ollama {
		return "get a model with: ollama pull " + recommendedModel
	}
	return "load a model in it, such as Qwen3.5 9B"
}
