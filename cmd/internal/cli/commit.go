package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/modes/commitmsg"
)

func newCommitCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name: "commit", Usage: "commit what is staged, with a drafted message", Action: e.runCommit,
		Description: "The model drafts a message from the staged diff, in the style and language of your log.\n" +
			"git commit then opens your editor, and runs your hooks and signing. An empty message commits nothing.",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "yes", Usage: "accept the draft without opening the editor", DisableDefaultText: true},
		}, e.newModelFlags()...),
	}}
}

func (e *env) runCommit(c *cli.Context) error {
	if c.Args().Present() {
		return app.NewUsageError("commit takes no arguments: stage files with git add, then run git mc commit. To send a task to the model, put it in quotes")
	}
	go e.LoadConfig() //nolint:errcheck // prefetch; opening the model reports the error
	repo, err := e.requireRepository()
	if err != nil {
		return err
	}
	change, head, err := readStagedChange(repo)
	if err != nil {
		return err
	}
	shouldEdit := !c.Bool("yes")
	if shouldEdit && !e.term.CanPrompt() && os.Getenv("GIT_EDITOR") == "" {
		return app.NewUsageError("there is no terminal for the editor; git mc commit --yes accepts the draft")
	}
	draft, err := e.draftMessage(c.Context, repo, change, newStyleReader(repo, head.Commit))
	switch {
	case c.Err() != nil:
		return c.Err()
	case err != nil && !shouldEdit:
		return fmt.Errorf("nothing was committed, because the model drafted no message: %w", err)
	case err != nil:
		e.term.PrintWarning("the model drafted no message: " + getFirstLine(err.Error()))
	}
	if current, currentHead, err := readStagedChange(repo); err != nil || current != change || currentHead != head {
		return cmp.Or(err, errors.New("the index or HEAD changed while the message was drafted, so nothing was committed; run git mc commit again"))
	}
	return e.runGitCommit(c.Context, draft, shouldEdit)
}

// readStagedChange returns the difference between HEAD and the index, or an error if it cannot be committed.
func readStagedChange(repo *gitops.Repo) (change commitmsg.Change, head gitops.Head, err error) {
	tree, err := repo.RunGit("write-tree")
	if err != nil {
		if unmerged, _ := repo.ListUnmergedFiles(); len(unmerged) > 0 { // err already describes an unreadable index
			err = errors.New("the index has conflicts, so nothing was committed; git mc resolve resolves them")
		}
		return change, head, err
	}
	if operation := repo.GetOperationInProgress(); slices.Contains([]string{"merge", "cherry-pick", "revert"}, operation) {
		return change, head, fmt.Errorf("a %s is in progress, and git has prepared its message; run git %[1]s --continue", operation)
	}
	if head, err = repo.ReadHead(); err != nil {
		return change, head, err
	}
	headTree := repo.GetEmptyTreeID()
	if !head.Commit.IsZero() {
		if headTree, err = repo.NewObjectStore().ResolveTree(head.Commit); err != nil {
			return change, head, err
		}
	}
	if tree == headTree.String() {
		return change, head, errors.New("nothing is staged; stage changes with git add, or commit the agent's with git mc land")
	}
	return commitmsg.Change{FromRevision: headTree.String(), ToRevision: tree}, head, nil
}

// runGitCommit runs git commit in the user's own environment, so that its editor, hooks and signing behave as usual.
func (e *env) runGitCommit(ctx context.Context, draft string, shouldEdit bool) error {
	args := []string{"commit"}
	if draft != "" {
		args = append(args, "--message="+draft)
	}
	if strings.Contains("\n"+draft, "\n#") { // an issue number, which the default cleanup would remove as a comment
		args = append(args, "--cleanup=scissors")
	}
	if shouldEdit {
		args = append(args, "--edit")
	}
	cmd := exec.Command("git", args...)
	if shouldEdit {
		e.term.AttachTerminal(cmd)
	}
	if err := e.term.RunForeground(cmd); err != nil {
		if draft != "" {
			e.term.PrintNotice("the draft was: " + draft)
		}
		return cmp.Or(ctx.Err(), fmt.Errorf("git commit failed (%w), so nothing was committed; your changes are still staged", err))
	}
	return nil
}
