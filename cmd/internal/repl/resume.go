package repl

import (
	"context"
	"errors"
	"strings"
	"time"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
	"miniclaude/gitops/session"
)

// SelectSession returns the session with the given id. If id is "", it prompts
// for one, or returns the latest if canPrompt is false.
func SelectSession(term *ui.Terminal, repo *gitops.Repo, id string, canPrompt bool) (*session.Session, error) {
	if id != "" {
		return session.FindSession(repo, id)
	}
	sessions, _, err := session.ListSessions(repo)
	switch {
	case err != nil:
		return nil, err
	case len(sessions) == 0:
		return nil, errors.New(`there is no session to resume; start one with git mc "task"`)
	case len(sessions) == 1 || !canPrompt:
		return sessions[0], nil
	}
	var rows [][]string
	for _, stored := range sessions {
		rows = append(rows, []string{stored.ID, stored.Updated.Local().Format(time.DateTime[:16]), ui.TruncateLine(stored.Title, term.GetWidth()-40)})
	}
	index, err := term.PromptSelect("Which session?", "", strings.Split(term.FormatTable(nil, rows), "\n"))
	return sessions[index], err
}

// resumeSession replaces the current session with a stored one, restoring its mode and model.
func (r *repl) resumeSession(ctx context.Context, id string) error {
	stored, err := SelectSession(r.term, r.session.GetRepo(), id, true)
	if err != nil {
		return err
	}
	options := r.options
	options.SessionID, options.Mode, options.NewConversation = stored.ID, "", false
	resumed, frontend, err := r.term.OpenSession(options, false)
	if err != nil {
		return err
	}
	r.session.Close()
	r.session, r.frontend, r.displayedHeader = resumed, frontend, app.Header{}
	r.prompt.ClearUsage()
	r.startPreload(context.WithoutCancel(ctx))
	return nil
}
