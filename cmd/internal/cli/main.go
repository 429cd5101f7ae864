// Package cli implements the command line: flags, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/urfave/cli/v2"

	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/sandbox"
)

// Set by the release build.
var version, commit string

// errAlreadyReported is returned by a command that has already printed the cause of its failure.
var errAlreadyReported = errors.New("command failed")

// Main runs git mc, or the given subcommand if it is not "", and returns the exit code.
func Main(subcommand string) int {
	sandbox.RunIfSupervisor()
	secrets.RegisterValue(os.Getenv("MC_API_KEY"))
	term := ui.OpenTerminal()
	e := &env{app.NewEnvironment(".", term.NewFrontend(false)), term}
	defer e.Close()
	ctx, release := e.term.WithInterrupt(context.Background())
	defer release()

	args := os.Args[1:]
	if subcommand != "" {
		args = append([]string{subcommand}, args...)
	}
	err := e.runCommand(ctx, args)
	var usageErr *app.UsageError
	var serverErr *llm.Error
	code := 1
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		e.term.PrintNotice("interrupted")
		return 130
	case errors.As(err, &usageErr):
		code = 2
	case errors.As(err, &serverErr):
		code = 3
	}
	if !errors.Is(err, errAlreadyReported) {
		e.term.PrintError(err)
	}
	return code
}

// runCommand runs the command line args, which excludes the program name.
func (e *env) runCommand(ctx context.Context, args []string) error {
	cliApp := e.newCLIApp()
	reordered, err := reorderArguments(cliApp, args)
	if err != nil {
		return err
	}
	return cliApp.RunContext(ctx, append([]string{"git-mc"}, reordered...))
}

// newCLIApp builds the command tree, from which help, man pages and completions are generated.
func (e *env) newCLIApp() *cli.App {
	var options taskOptions
	cliApp := &cli.App{
		Name:      "git mc",
		HelpName:  "git mc",
		Usage:     "a coding agent for models on your own machine",
		UsageText: "git mc [flags] \"task\"\ngit mc [flags]\ngit mc COMMAND [flags]",
		Description: "With a task, git mc does it and commits each change on a working branch;\n" +
			"git mc undo reverses a change. Piped input is added to the task.\n" +
			"With no task, it starts an interactive session.",
		Version:         formatVersion(),
		Flags:           append(options.newFlags(), e.newModelFlags()...),
		Action:          func(c *cli.Context) error { return e.runTask(c, options) },
		Writer:          e.term.Out,
		ErrWriter:       e.term.Err,
		HideHelpCommand: true,
		ExitErrHandler:  func(*cli.Context, error) {}, // only main exits
		OnUsageError:    wrapFlagError,
		Commands: slices.Concat(newStoreCommands(e), newResumeCommands(e), newCommitCommands(e), newResolveCommands(e), newReviewCommands(e), newAuditCommands(e), newHookCommands(e),
			newACPCommands(e), newModelCommands(e), newBenchCommands(e), newManualCommands(e)),
	}
	configureCommands(cliApp.Commands)
	return cliApp
}

func configureCommands(commands []*cli.Command) {
	for _, command := range commands {
		command.HideHelpCommand, command.OnUsageError = true, wrapFlagError
		configureCommands(command.Subcommands)
	}
}

func wrapFlagError(c *cli.Context, err error, _ bool) error {
	return app.NewUsageError("%v; see %s -h", err, c.Command.HelpName)
}

func formatVersion() string {
	release, revision := version, commit
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" && revision == "" {
				revision = setting.Value
			}
		}
	}
	if release == "" {
		release = "dev"
	}
	if revision == "" {
		return release
	}
	return fmt.Sprintf("%s (commit %.12s)", release, revision)
}
