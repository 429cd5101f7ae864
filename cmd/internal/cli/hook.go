package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/hooks"
)

func newHookCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:   "hook",
		Usage:  "review each commit before it is made",
		Action: func(*cli.Context) error { return app.NewUsageError("use git mc hook install, uninstall or run") },
		Subcommands: []*cli.Command{
			{Name: "install", Usage: "install the pre-commit hook, keeping an existing one", Action: e.newHookAction(e.installHook)},
			{Name: "uninstall", Usage: "remove the hook and restore the previous one", Action: e.newHookAction(e.uninstallHook)},
			{Name: "run", Usage: "review what is being committed (the hook calls this)", Flags: e.newModelFlags(), Action: e.runPreCommitHook},
		},
	}}
}

func (e *env) newHookAction(action func(hooks.PreCommit) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.Args().Present() {
			return app.NewUsageError("%s takes no arguments", c.Command.HelpName)
		}
		repo, err := e.requireRepository()
		if err != nil {
			return err
		}
		hook, err := hooks.FindPreCommit(repo)
		if err != nil {
			return err
		}
		return action(hook)
	}
}

func (e *env) installHook(hook hooks.PreCommit) error {
	if hook.IsInstalled() {
		e.term.PrintResult("the hook is already installed")
		return nil
	}
	if manager, ok := hook.DetectManager(); ok {
		e.term.PrintNotice(fmt.Sprintf("%s owns this repository's hooks, so nothing was installed; add this to %s:", manager.Name, manager.ConfigPath))
		e.term.PrintResult(manager.ConfigSnippet)
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := hook.InstallScript(program); err != nil {
		return fmt.Errorf("cannot install the hook: %w", err)
	}
	e.term.PrintResult("installed " + hook.Path)
	if hook.HasBackup() {
		e.term.PrintResult("your previous hook still runs first, from " + hook.BackupPath)
	}
	return nil
}

func (e *env) uninstallHook(hook hooks.PreCommit) error {
	message := "removed " + hook.Path
	switch manager, _ := hook.DetectManager(); {
	case !hook.IsGenerated() && hook.IsInstalled():
		return fmt.Errorf("the review was added manually; remove its lines from %s", cmp.Or(manager.ConfigPath, hook.Path))
	case !hook.IsGenerated():
		message = "the hook is not installed"
	case hook.HasBackup():
		message = "restored your previous hook at " + hook.Path
	}
	if err := hook.UninstallScript(); err != nil {
		return fmt.Errorf("cannot remove the hook: %w", err)
	}
	e.term.PrintResult(message)
	return nil
}
