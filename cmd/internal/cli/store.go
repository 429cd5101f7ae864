package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/gitops/session"
)

// newStoreCommands returns the commands that operate on stored sessions. Only land uses a model, for its message.
func newStoreCommands(e *env) []*cli.Command {
	newBoolFlag := func(name, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
	}
	return []*cli.Command{
		{Name: "undo", Usage: "undo the last step, or the last N", ArgsUsage: "[N]", Action: e.newStoreAction(1, sessionStore.runUndo),
			Description: "Undo resets the working branch and restores the step's files as they were, your uncommitted\n" +
				"work included. It keeps your later edits, or refuses and changes nothing.\n" +
				"After git mc resolve, it restores the conflict markers and the index stages.",
			Flags: []cli.Flag{
				newBoolFlag("turn", "undo every step of the last turn"),
				newBoolFlag("all", "undo every step of the session"),
				newBoolFlag("pick", "choose from a list how far to go back"),
				newBoolFlag("revert", "reverse with a new commit, for steps that are pushed, landed or under a commit of yours"),
				newBoolFlag("dry-run", "print what would happen, and change nothing"),
			}},
		{Name: "redo", Usage: "reapply the last undone step, or the last N", ArgsUsage: "[N]", Action: e.newStoreAction(1, sessionStore.runRedo)},
		{Name: "status", Usage: "show the session, its steps and what undo would reverse", Action: e.newStoreAction(0, sessionStore.runStatus)},
		{Name: "diff", Usage: "show the agent's changes, without yours", Action: e.newStoreAction(0, sessionStore.runDiff),
			Flags: []cli.Flag{newBoolFlag("turn", "only the last turn's"), newBoolFlag("name-only", "only the names of the files")}},
		{Name: "land", Usage: "put the session on its starting branch as one ordinary commit", Action: e.newStoreAction(0, sessionStore.runLand),
			Description: "Land commits through your hooks and signing, switches back and removes the working branch.\n" +
				"Your own commits stay separate, and your uncommitted edits stay uncommitted.",
			Flags: append([]cli.Flag{
				&cli.StringFlag{Name: "message", Aliases: []string{"m"}, Usage: "use `MESSAGE` instead of the model's draft"},
				newBoolFlag("per-turn", "make one commit for each turn"),
				&cli.StringFlag{Name: "branch", Usage: "land on the new branch `NAME`"},
				newBoolFlag("yes", "do not prompt: accept the draft, and include edits of yours that cannot be separated from the agent's"),
			}, e.newModelFlags()...)},
		{Name: "why", Usage: "show the prompt, model and call behind a line or a file", ArgsUsage: "PATH[:LINE]", Action: e.newStoreAction(1, sessionStore.runWhy)},
		{Name: "log", Usage: "show the record of a session", ArgsUsage: "[SESSION]", Action: e.newStoreAction(1, sessionStore.runLog),
			Flags: []cli.Flag{newBoolFlag("json", "print each complete event as one line of JSON")}},
		{Name: "sessions", Usage: "list the stored sessions", Action: e.newStoreAction(0, sessionStore.runSessions),
			Subcommands: []*cli.Command{{Name: "rm", Usage: "delete sessions and their notes", ArgsUsage: "ID...",
				Action: e.newStoreAction(-1, sessionStore.removeSessions),
				Flags:  []cli.Flag{newBoolFlag("force", "even one that is unreadable or contains the only copy of your work")}}}},
	}
}

// sessionStore is the context of a store command: a repository whose interrupted operations have been recovered.
type sessionStore struct {
	*env
	repo *gitops.Repo
}

// newStoreAction wraps run as an action that accepts at most maxArgs arguments, or any number if maxArgs is negative.
func (e *env) newStoreAction(maxArgs int, run func(sessionStore, *cli.Context) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if maxArgs >= 0 && c.NArg() > maxArgs {
			return app.NewUsageError("unexpected argument %q; see %s -h", c.Args().Get(maxArgs), c.Command.HelpName)
		}
		repo, err := e.OpenRepo()
		if err != nil {
			return err
		}
		if !repo.IsRepository() {
			return fmt.Errorf("%s is not in a git repository, so no step was recorded: go to one, or run git init", repo.Root)
		}
		s := sessionStore{e, repo}
		notices, err := session.RecoverJournal(repo)
		if s.printNotices(notices); err != nil {
			e.term.PrintWarning(err.Error()) // reads still work, and a write reports the error again
		}
		return run(s, c)
	}
}

func (s sessionStore) printNotices(notices []string) {
	for _, notice := range notices {
		s.term.PrintNotice(notice)
	}
}

// formatPaths joins paths, each relative to the working directory.
func (s sessionStore) formatPaths(paths ...string) string {
	var formatted []string
	for _, path := range paths {
		formatted = append(formatted, formatRelativePath(s.repo.Prefix, path))
	}
	return strings.Join(formatted, ", ")
}

// formatRelativePath returns path relative to the working directory (prefix), quoted if it contains control characters.
func formatRelativePath(prefix, path string) string {
	path = gitops.FormatRelativePath(prefix, path)
	if strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}

// showInPager displays lines in the user's pager.
func (s sessionStore) showInPager(lines ...string) error {
	pager := ""
	if s.term.IsTerminal() {
		pager, _ = s.repo.RunGit("var", "GIT_PAGER") // "" prints without a pager
	}
	return s.term.PageText(pager, strings.Join(lines, "\n"))
}

func formatHead(head gitops.Head) string {
	if head.Branch == "" {
		return "the detached commit " + head.Commit.FormatShort()
	}
	return head.Branch
}
