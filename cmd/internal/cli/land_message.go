package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
	"miniclaude/gitops/session"
	"miniclaude/modes/commitmsg"
)

// composeCommitMessage drafts the commit message of run and, if shouldEdit and an editor is available, opens it for editing.
func (s sessionStore) composeCommitMessage(ctx context.Context, active *session.Session, run *session.StepGroup, getStyle func() commitmsg.Style, shouldEdit bool) (string, error) {
	task := strings.Join(run.Prompts, "\n")
	draft, err := s.draftMessage(ctx, s.repo, commitmsg.Change{Task: task, FromRevision: run.From.String(), ToRevision: run.To.String()}, getStyle)
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		s.term.PrintNotice("using the task as the message, because the model drafted none: " + getFirstLine(err.Error()))
		draft = ui.TruncateLine(cmp.Or(getFirstLine(task), active.Title, "Apply the agent's changes"), commitmsg.SubjectWidth)
	}
	if !shouldEdit || !s.term.CanPrompt() && os.Getenv("GIT_EDITOR") == "" {
		return draft, nil
	}
	editor, _ := s.repo.RunGit("var", "GIT_EDITOR") // "" selects the default editor
	const scissorsLine = "# Edit the message above. This line and all below it are dropped; an empty message lands nothing."
	stat, _ := s.repo.RunGit("diff-tree", "--stat", run.From.String(), run.To.String()) // informational only
	edited, err := s.term.OpenEditor(editor, draft+"\n\n"+scissorsLine+"\n#"+strings.ReplaceAll(stat, "\n", "\n#")+"\n")
	edited, _, _ = strings.Cut(edited, scissorsLine)
	if err == nil && strings.TrimSpace(edited) == "" {
		err = errors.New("the message is empty, so nothing was landed")
	}
	return edited, err
}

// draftMessage requests a message for change and escapes its control characters.
func (e *env) draftMessage(ctx context.Context, repo *gitops.Repo, change commitmsg.Change, getStyle func() commitmsg.Style) (string, error) {
	progress := e.term.StartProgress("drafting the commit message")
	defer progress.Stop()
	go getStyle() // prefetch, while the server is contacted
	model, err := e.OpenModelAndWarnIfRemote(ctx, false)
	if err != nil {
		return "", err
	}
	message, err := commitmsg.DraftMessage(ctx, model, repo, change, getStyle())
	return ui.SanitizeText(message), err
}

// newStyleReader returns a function that reads the style of the log of commit once.
func newStyleReader(repo *gitops.Repo, commit gitops.ID) func() commitmsg.Style {
	return sync.OnceValue(func() commitmsg.Style { return commitmsg.ReadStyle(repo, commit.String()) })
}
