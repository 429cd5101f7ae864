package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/bench"
	"miniclaude/gitops"
	"miniclaude/tools"
)

// startBench opens the run in outputDirectory. extraConfig takes precedence over --set.
func (e *env) startBench(c *cli.Context, outputDirectory string, extraConfig ...string) (*bench.Run, error) {
	config, err := e.LoadConfig()
	if err != nil {
		return nil, err
	}
	isSandboxed, err := resolveCheckSandbox(config, c.String("suite") == "tasks")
	if err != nil {
		return nil, err
	}
	settings, err := e.buildBenchSettings(c, config)
	if err != nil {
		return nil, err
	}
	settings.Config = append(settings.Config, extraConfig...)
	runCommand := func(ctx context.Context, dir, command string) tools.Result {
		return tools.NewWorkspace(&gitops.Repo{Root: dir}, tools.Options{Sandbox: isSandboxed, CommandTimeout: 2 * time.Minute}).PlanCommand(command).Run(ctx)
	}
	return bench.OpenRun(outputDirectory, settings, runCommand, c.Bool("fresh"))
}

// buildBenchSettings opens the model and selects the agent.
func (e *env) buildBenchSettings(c *cli.Context, config gitops.Config) (bench.Settings, error) {
	model, err := e.openBenchModel(c)
	if err != nil {
		return bench.Settings{}, err
	}
	settings := bench.Settings{TimeoutSeconds: c.Duration("time-limit").Seconds(), Agent: bench.Agent{
		Model: model.Name, Endpoint: model.Server.GetURL(), Env: []string{"MC_MODEL=" + model.Name, "MC_ENDPOINT=" + model.Server.GetURL()},
	}}
	if c.Args().Present() {
		settings.Agent.Command, err = resolveCommandPath(c.Args().Tail())
	} else {
		err = configureBuiltinAgent(&settings, config, c.String("build"), c.StringSlice("agent-flag"))
	}
	settings.Config = append(settings.Config, c.StringSlice("set")...)
	return settings, err
}

// openBenchModel opens the model to measure and prints its name.
func (e *env) openBenchModel(c *cli.Context) (*llm.Model, error) {
	model, err := e.OpenModel(c.Context, e.term.CanPrompt())
	if err != nil || c.Bool("list") {
		return model, err
	}
	e.term.PrintNotice(fmt.Sprintf("measuring %s on %s", model.Name, model.Server))
	return model, nil
}

// resolveCommandPath makes the program path absolute, since the command runs in another directory.
func resolveCommandPath(command []string) ([]string, error) {
	program, err := exec.LookPath(command[0])
	if err != nil {
		return nil, app.NewUsageError("cannot run the agent: %v; give the path of its program", err)
	}
	program, err = filepath.Abs(program)
	return append([]string{program}, command[1:]...), err
}

// configureBuiltinAgent selects the git-mc at executable, or this one if that is "", as the agent,
// with the model settings of the working directory.
func configureBuiltinAgent(settings *bench.Settings, config gitops.Config, executable string, flags []string) (err error) {
	version := filepath.Base(executable)
	if executable == "" {
		version = formatVersion()
		if executable, err = os.Executable(); err != nil {
			return err
		}
	}
	if settings.Agent.Command, err = resolveCommandPath(slices.Concat([]string{executable, "--yes", "--json"}, flags, []string{"--", "{prompt}"})); err != nil {
		return err
	}
	file, err := os.Stat(settings.Agent.Command[0])
	if err != nil {
		return err
	}
	settings.Build = fmt.Sprintf("%s, built %s", version, file.ModTime().UTC().Format(time.RFC3339))
	settings.Agent.EmitsEvents = true
	settings.Agent.Env = append(settings.Agent.Env, "MC_API_KEY="+os.Getenv("MC_API_KEY"))
	for _, key := range []string{"mc.contextSize", "mc.think", "mc.toolCalling", "mc.sandbox"} {
		if value := config.GetValue(key); value != "" {
			settings.Config = append(settings.Config, key+"="+value)
		}
	}
	return nil
}

// resolveCheckSandbox reports whether checks are sandboxed like the agent's commands, which they are unless mc.sandbox is off.
func resolveCheckSandbox(config gitops.Config, runsChecks bool) (bool, error) {
	isSandboxed, err := app.ParseBoolSetting(config, "mc.sandbox", true)
	if err != nil || !isSandboxed || !runsChecks {
		return isSandboxed, err
	}
	if err := tools.NewWorkspace(&gitops.Repo{Root: os.TempDir()}, tools.Options{Sandbox: true}).CheckSandboxSupport(); err != nil {
		return false, fmt.Errorf("the checks run code that the model wrote, and it cannot be sandboxed here: %w; to run it without a sandbox, use: git -c mc.sandbox=off mc bench", err)
	}
	return true, nil
}
