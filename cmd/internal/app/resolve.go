package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/agent/verify"
	"miniclaude/gitops/secrets"
	"miniclaude/modes/resolve"
)

// ResolveConflicts resolves the conflicted files that match pathspecs, or all of them. It
// contacts the server only if a conflict needs the model, and adds nothing to the conversation.
func (s *Session) ResolveConflicts(ctx context.Context, pathspecs []string) (resolve.Report, error) {
	check := &resolutionCheck{session: s}
	if s.repo.IsRepository() {
		check.pendingRevisions = resolve.ListBaselineRevisions(s.repo)
	}
	return resolve.ResolveConflicts(ctx, s.repo, resolve.Options{
		Pathspecs:     pathspecs,
		StartProgress: s.frontend.StartProgress,
		RunCheck:      check.runCheck,
		OpenModel: func(ctx context.Context) (*llm.Model, error) {
			return s.OpenModelAndWarnIfRemote(ctx, s.frontend.CanPrompt())
		},
	})
}

// resolutionCheck runs the check for one run of resolve.
type resolutionCheck struct {
	session          *Session
	baselines        []*verify.Report
	pendingRevisions []string // the sides that have no baseline yet
}

func (c *resolutionCheck) runCheck(ctx context.Context) (*resolve.CheckResult, error) {
	s := c.session
	runner, err := s.newVerifier(ctx).NewTestRunner(ctx)
	switch {
	case errors.Is(err, verify.ErrNoCheck):
		return nil, nil
	case errors.Is(err, verify.ErrDeclined):
		s.EmitNotice("the result is not checked: running " + s.check.ResolveCommand(s.repo) + " was declined; to allow it, set mc.check")
		return nil, nil
	case err != nil:
		return nil, err
	}
	run, err := runner.RunTests(ctx, verify.RunOptions{Label: "checking: " + runner.GetCommand()})
	if err != nil {
		return nil, err
	}
	checkEvent := runner.BuildCheckEvent(run)
	checkEvent.Time, checkEvent.Text = time.Now(), secrets.MaskText(checkEvent.Text)
	s.frontend.EmitEvent(checkEvent)
	result := &resolve.CheckResult{Output: checkEvent.Text, HasPassed: !run.Failed}
	if run.Failed && !run.HasTimedOut {
		if result.HasPassed = c.areFailuresKnown(ctx, runner, run.Report); result.HasPassed {
			s.EmitNotice("the check failed in the same way before the conflict, so the resolution is accepted")
		}
	}
	return result, ctx.Err()
}

// areFailuresKnown reports whether the sides of the operation have all the failures of current. It runs the check once on each side that it needs.
func (c *resolutionCheck) areFailuresKnown(ctx context.Context, runner *verify.TestRunner, current *verify.Report) bool {
	for !runner.AreFailuresKnown(current, c.baselines...) {
		if len(c.pendingRevisions) == 0 || ctx.Err() != nil {
			return false
		}
		revision := c.pendingRevisions[0]
		c.pendingRevisions = c.pendingRevisions[1:]
		stopProgress := c.session.frontend.StartProgress("running the check at " + revision + " for comparison")
		baseline, err := runner.RunAtRevision(ctx, revision)
		if stopProgress(); err == nil {
			c.baselines = append(c.baselines, baseline)
		} else if ctx.Err() == nil {
			c.session.EmitNotice(fmt.Sprintf("cannot run the check at %s for comparison: %v", revision, err))
		}
	}
	return true
}

// reportOperationInProgress warns, once for each state, that a stopped git operation keeps a turn from changing files.
func (s *Session) reportOperationInProgress() {
	if !s.repo.IsRepository() {
		return
	}
	warning, operation := "", s.repo.GetOperationInProgress()
	if operation != "" {
		warning = "a " + operation + " is in progress, so a task cannot change files until you finish or abort it"
	}
	// A stash pop stops on conflicts without a state file. The index is not read otherwise, since it can be large.
	if stash, _ := s.repo.ResolveRevision("refs/stash"); operation != "" || !stash.IsZero() {
		if unmerged, _ := s.repo.ListUnmergedFiles(); len(unmerged) > 0 { // a later step reports an unreadable index
			command := "git mc resolve"
			if s.options.Interactive {
				command = "/resolve"
			}
			warning = cmp.Or(warning, "a task cannot change files that have conflicts") + "; " + command + " resolves the conflicts"
		}
	}
	if warning != "" && warning != s.operationWarning {
		s.frontend.ShowWarning(warning)
	}
	s.operationWarning = warning
}
