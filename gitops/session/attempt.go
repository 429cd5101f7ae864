package session

import (
	"cmp"
	"errors"
	"slices"

	"miniclaude/gitops/event"
)

// Attempt records the file changes of an attempt that StashAttempt reversed.
type Attempt struct{ files []fileUpdate }

// StashAttempt reverses, as a new step, the changes to each path that a file tool modified
// since the start of the turn or the current attempt. Paths changed only by commands are unaffected.
func (t *Turn) StashAttempt() (Attempt, error) {
	if !t.repo.IsRepository() {
		return Attempt{}, errors.New("an attempt cannot be reset outside a git repository: run git init first")
	}
	steps := t.steps[t.attemptStartIndex:]
	paths := collectStepPaths(slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return step.Command }))
	updates, err := t.rewriteFiles("reset", paths, func(p *changePlan) (err error) {
		for _, step := range slices.Backward(steps) {
			for _, f := range step.Files {
				if err == nil && slices.Contains(paths, string(f.Path)) {
					err = p.planFileChange(f.Path, f.After, f.Before)
				}
			}
			if err == nil && !step.Command {
				err = p.planBackupChanges(step, true)
			}
			p.update.PruneDirectories = append(p.update.PruneDirectories, step.CreatedDirectories...)
		}
		return err
	})
	if err == nil {
		t.attemptStartIndex = len(t.steps)
	}
	return Attempt{updates}, err
}

// RestoreAttempt reapplies attempt as a new step. Call StashAttempt for the current attempt first.
func (t *Turn) RestoreAttempt(attempt Attempt) error {
	var paths []string
	for _, f := range attempt.files {
		paths = append(paths, string(f.Path))
	}
	_, err := t.rewriteFiles("restore", paths, func(p *changePlan) (err error) {
		for _, f := range attempt.files {
			err = cmp.Or(err, p.planFileChange(f.Path, f.New, f.Old))
		}
		return err
	})
	return err
}

// rewriteFiles applies the plan that populatePlan builds, inside a checkpoint like any tool call.
func (t *Turn) rewriteFiles(action string, paths []string, populatePlan func(*changePlan) error) ([]fileUpdate, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	p, err := t.session.beginTransaction().newPlan(paths)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(populatePlan(p), p.finalizePlan(), p.Flush()); err != nil {
		return nil, t.session.wrapOverlapError(err, action)
	}
	var updateErr error
	change := Change{Call: event.ToolCall{Name: action}, Target: "attempt", Paths: paths, KeepSecrets: true} // the content is already stored
	_, err = t.RunCheckpointed(change, func() { updateErr = p.update.updateFiles(p.transaction, true) })
	return p.update.Files, cmp.Or(updateErr, err)
}
