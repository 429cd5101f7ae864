package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/gitops/session"
)

// loadSessions returns the readable sessions and prints a warning for each unreadable one.
func (s sessionStore) loadSessions() ([]*session.Session, error) {
	sessions, unreadable, err := session.ListSessions(s.repo)
	for _, readErr := range unreadable {
		s.term.PrintWarning(readErr.Error())
	}
	return sessions, err
}

func (s sessionStore) runSessions(*cli.Context) error {
	sessions, err := s.loadSessions()
	if err != nil {
		return err
	}
	if len(sessions) == 0 {
		s.term.PrintNotice(`there is no session yet; start one with git mc "task"`)
		return nil
	}
	var rows [][]string
	for _, stored := range sessions {
		rows = append(rows, []string{stored.ID, stored.Updated.Local().Format(time.DateTime[:16]), strconv.Itoa(stored.Depth),
			strings.TrimPrefix(formatSessionStatus(stored), "on "), stored.Model, cmp.Or(stored.Title, "-")})
	}
	return s.showInPager(s.term.FormatTable([]string{"id", "last used", "steps", "branch", "model", "task"}, rows))
}

// formatSessionStatus describes the location of a session's commits.
func formatSessionStatus(s *session.Session) string {
	switch {
	case s.LandedOn != "":
		return "landed on " + s.LandedOn
	case s.Branch != "":
		return "on " + s.Branch
	case len(s.Anchors) > 0:
		return "undone"
	}
	return "no changes"
}

func (s sessionStore) removeSessions(c *cli.Context) error {
	if c.NArg() == 0 {
		return app.NewUsageError("name the sessions to remove; git mc sessions lists them")
	}
	var failed error
	for _, id := range c.Args().Slice() {
		removed, err := session.RemoveSession(s.repo, id, c.Bool("force"))
		if err != nil {
			s.term.PrintError(err)
			failed = errAlreadyReported
			continue
		}
		line := "removed session " + removed.ID + " and its notes"
		if tip, _ := s.repo.ResolveRevision(gitops.BranchRefPrefix + removed.Branch); !tip.IsZero() { // an error affects only the message
			line += "; " + removed.Branch + " stays, as an ordinary branch"
		}
		s.term.PrintResult(line)
	}
	return failed
}
