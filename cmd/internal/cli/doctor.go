package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/gitops/session"
	"miniclaude/hooks"
	"miniclaude/tools"
	"miniclaude/tools/mcp"
)

const minRecommendedContextSize = 8192

// diagnostics prints each check's result and records the first failure.
type diagnostics struct {
	*env
	firstErr error
}

func (c *diagnostics) printResult(mark, topic, text string) {
	c.term.PrintResult(fmt.Sprintf("%s %-12s %s", mark, topic, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 15))))
}

func (c *diagnostics) reportSuccess(topic, text string) {
	c.printResult(c.term.StyleSuccess("✓"), topic, text)
}

func (c *diagnostics) reportWarning(topic, text string) {
	c.printResult(c.term.StyleWarning("!"), topic, text)
}

// reportIfError prints err unless it is nil, and returns whether it did.
func (c *diagnostics) reportIfError(topic string, err error) bool {
	if err != nil {
		if c.printResult(c.term.StyleError("✗"), topic, err.Error()); c.firstErr == nil {
			c.firstErr = fmt.Errorf("%w: %w", errAlreadyReported, err)
		}
	}
	return err != nil
}

func (e *env) runDoctor(command *cli.Context) error {
	if command.Args().Present() {
		return app.NewUsageError("doctor takes no arguments; to send a task to the model, put it in quotes")
	}
	c := &diagnostics{env: e}
	repo, err := e.OpenRepo()
	if c.reportIfError("git", err) {
		return c.firstErr
	}
	config, err := e.LoadConfig()
	if c.reportIfError("git", err) {
		return c.firstErr
	}
	c.checkGit(repo)
	c.checkModel(command.Context)
	c.checkCommands(command.Context, repo, config)
	return c.firstErr
}

func (c *diagnostics) checkGit(repo *gitops.Repo) {
	versionOutput, err := repo.RunGit("version")
	var major, minor int
	if _, scanErr := fmt.Sscanf(versionOutput, "git version %d.%d", &major, &minor); err == nil && scanErr == nil && major*100+minor < 239 {
		err = fmt.Errorf("%s is too old; install git 2.39 or later", versionOutput)
	}
	if !c.reportIfError("git", err) {
		c.reportSuccess("git", versionOutput)
	}
	if !repo.IsRepository() {
		c.reportWarning("repository", "none here, so nothing can be undone; run git init")
		return
	}
	if _, err := session.FindCurrent(repo); c.reportIfError("repository", err) {
		return
	}
	if operation := repo.GetOperationInProgress(); operation != "" {
		c.reportWarning("repository", "a "+operation+" is in progress, so nothing can be changed; finish or abort it")
	} else {
		c.reportSuccess("repository", repo.Root)
	}
	switch hook, err := hooks.FindPreCommit(repo); {
	case c.reportIfError("hook", err):
	case hook.IsInstalled():
		c.reportSuccess("hook", "commits are reviewed")
	default:
		c.reportWarning("hook", "commits are not reviewed; run git mc hook install")
	}
}

func (c *diagnostics) checkModel(ctx context.Context) {
	server, err := c.ConnectServer(ctx)
	switch {
	case c.reportIfError("server", err):
		return
	case server.IsRemote():
		c.reportWarning("server", app.FormatRemoteWarning(server))
	default:
		c.reportSuccess("server", server.String())
	}
	model, err := c.OpenModel(ctx, false)
	if c.reportIfError("model", err) {
		return
	}
	c.reportSuccess("model", strings.TrimSpace(model.Name+" "+model.ParameterSize+" "+model.Quantisation))
	if model.ContextSize < minRecommendedContextSize {
		c.reportWarning("context", fmt.Sprintf("%d tokens is a small context; raise mc.contextSize (Ollama, LM Studio) or the server's context to 16384", model.ContextSize))
	} else {
		c.reportSuccess("context", fmt.Sprintf("%d tokens", model.ContextSize))
	}
	if model.SchemaWarning != "" {
		c.reportWarning("schemas", model.SchemaWarning)
	}
	switch support, err := c.ResolveToolCallSupport(ctx, model, true); {
	case c.reportIfError("tool calling", err):
		return
	case support == agent.SupportWeak:
		c.reportWarning("tool calling", "weak, so "+app.WeakToolCallingAdvice)
	default:
		c.reportSuccess("tool calling", "native")
	}
	c.checkInferenceSpeed(ctx, model)
}

// checkInferenceSpeed reports the server settings that slow down every turn. None of them is a failure.
func (c *diagnostics) checkInferenceSpeed(ctx context.Context, model *llm.Model) {
	progress := c.term.StartProgress("testing the prompt cache")
	isReused, err := model.IsPromptCacheReused(ctx)
	progress.Stop()
	switch {
	case err != nil:
		c.reportWarning("prompt cache", "not tested: "+err.Error())
	case isReused:
		c.reportSuccess("prompt cache", "reused")
	case model.Server.Kind == llm.LlamaCpp:
		c.reportWarning("prompt cache", "not reused, so each step processes the whole prompt; start llama-server with --cache-prompt --swa-full")
	default:
		c.reportWarning("prompt cache", "not reused, so each step processes the whole prompt; stop the server's other clients, upgrade it, or try another model")
	}
	switch fraction, isKnown := model.GetGPUFraction(ctx); {
	case !isKnown:
	case fraction >= 1:
		c.reportSuccess("GPU", "the model fits in GPU memory")
	case fraction == 0:
		c.reportWarning("GPU", "not used, so the model runs slowly on the CPU; if there is one, check the server's log")
	default:
		c.reportWarning("GPU", fmt.Sprintf("only %d%% of the model is in GPU memory; lower mc.contextSize, or choose a smaller model", int(fraction*100)))
	}
	if flags := model.GetSpeculationFlags(ctx); flags != "" {
		c.reportWarning("speculation", fmt.Sprintf("for faster edits, run %s with:\n%s", model.Server.Kind, flags))
	}
}

func (c *diagnostics) checkCommands(ctx context.Context, repo *gitops.Repo, config gitops.Config) {
	options, err := app.ParseToolOptions(config)
	if c.reportIfError("settings", err) || c.reportIfError("settings", hooks.NewRunner(repo, config).ValidateConfig()) {
		return
	}
	workspace := tools.NewWorkspace(repo, options)
	if !options.Sandbox {
		c.reportWarning("sandbox", "off; turn it on with: git config mc.sandbox on")
	} else if err := workspace.CheckSandboxSupport(); err != nil {
		c.reportWarning("sandbox", fmt.Sprintf("each command requires approval, since none can be sandboxed: %v", err))
	} else {
		c.reportSuccess("sandbox", "commands are sandboxed")
	}
	servers := mcp.New(repo, config, workspace)
	defer servers.Close()
	for _, status := range servers.ProbeAll(ctx) {
		if c.reportIfError("MCP", status.Err) {
			continue
		}
		var costs []string
		total := 0
		for _, tool := range status.Tools {
			cost := llm.EstimateTokens(tool.Name + tool.Description + string(tool.Schema))
			costs, total = append(costs, fmt.Sprintf("%s %d", tool.Name, cost)), total+cost
		}
		c.reportSuccess("MCP", fmt.Sprintf("%s adds about %d tokens to each request: %s\nchoose its tools with: git config mc-server.%s.tools \"NAME ...\"",
			status.Name, total, strings.Join(costs, ", "), status.Name))
	}
}
