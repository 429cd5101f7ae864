package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// Selection selects the most recent steps: Count steps, those of the last turn, or all.
type Selection struct {
	Count     int
	Turn, All bool
	DryRun    bool // report the result without applying it
}

func (sel Selection) shouldInclude(selected []Step, next Step) bool {
	return sel.All || len(selected) < max(sel.Count, 1) || sel.Turn && next.Turn == selected[0].Turn
}

// Result is the result of an undo, redo or revert.
type Result struct {
	Steps         []Step
	Files         []FileResult
	Head          gitops.Head // HEAD after the operation
	DeletedBranch string      // the working branch, if it was deleted
	Notices       []string
}

// ErrNothingToUndo is returned when the session has no remaining step.
var ErrNothingToUndo = errors.New("there is no step to undo")

// UndoSteps removes the selected steps from the working branch and restores their paths, or changes nothing.
func (s *Session) UndoSteps(sel Selection) (Result, error) {
	head, err := s.acquireLock()
	if err != nil {
		return Result{}, err
	}
	defer s.repo.UnlockWorkTree()
	return s.undoLocked(head, sel)
}

// ListUndoableSteps returns the selected steps, newest first, or an error if one is pushed, landed, rewritten or followed by a user commit.
func (s *Session) ListUndoableSteps(head gitops.Head, sel Selection) ([]Step, error) {
	const revertHint = "; git mc undo --revert reverses it with a new commit"
	switch {
	case s.Top == 0:
		return nil, ErrNothingToUndo
	case s.LandedOn != "":
		return nil, errors.New("the last step has been landed on " + s.LandedOn + revertHint)
	case !s.isBranchCheckedOut(head):
		return nil, s.newNotCheckedOutError()
	}
	// Steps that the user removed with git reset are skipped.
	var steps []Step
	var unreachedStep *Step
	next := head.Commit
	_, err := s.LoadSteps(func(_ []Step, step Step) bool {
		if !sel.shouldInclude(steps, step) {
			return false
		}
		if step.Commit == next {
			steps, next, unreachedStep = append(steps, step), step.Parent, nil
		} else if unreachedStep == nil {
			unreachedStep = &step
		}
		return true
	})
	switch {
	case err != nil:
		return nil, err
	case unreachedStep != nil && s.repo.IsAncestor(unreachedStep.Commit, next):
		return nil, fmt.Errorf("step %d (%s) is followed by your own commit %s, which undo never removes%s", unreachedStep.Depth, unreachedStep.Subject, next.FormatShort(), revertHint)
	case unreachedStep != nil:
		return nil, fmt.Errorf("step %d (%s) was amended, rebased or reset, so undo treats it as your commit%s", unreachedStep.Depth, unreachedStep.Subject, revertHint)
	case len(steps) < sel.Count:
		return nil, fmt.Errorf("the session has only %d of the %d steps: git mc undo --all undoes all of them", len(steps), sel.Count)
	}
	oldest := steps[len(steps)-1]
	remote, err := s.repo.RunGit("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", cmp.Or(oldest.Snapshot, oldest.Commit).String(), "refs/remotes/")
	if remote != "" {
		return nil, fmt.Errorf("step %d (%s) has been pushed to %s%s", oldest.Depth, oldest.Subject, remote, revertHint)
	}
	return steps, err
}

func (s *Session) undoLocked(head gitops.Head, sel Selection) (result Result, err error) {
	if err := checkRepositoryIdle(s.repo); err != nil {
		return result, err
	}
	if result.Steps, err = s.ListUndoableSteps(head, sel); err != nil {
		return result, err
	}
	p, err := s.beginTransaction().newPlan(collectStepPaths(result.Steps))
	if err != nil {
		return result, err
	}
	p.next.Undone = slices.Clone(s.Undone)
	for _, step := range result.Steps {
		for _, f := range step.Files {
			if err := cmp.Or(p.planFileChange(f.Path, f.After, f.Before), p.planIndexChange(f.Path, f.IndexAfter, f.IndexBefore)); err != nil {
				return result, s.wrapOverlapError(err, "undo")
			}
		}
		if err := p.planBackupChanges(step, true); err != nil {
			return result, err
		}
		p.update.PruneDirectories, p.next.Undone = append(p.update.PruneDirectories, step.CreatedDirectories...), append(p.next.Undone, step.Entry)
	}
	if err := cmp.Or(p.finalizePlan(), p.preserveSkippedSteps(result.Steps)); err != nil {
		return result, err
	}
	oldest := result.Steps[len(result.Steps)-1]
	p.next.Top, p.next.Depth, p.next.LastUserChangeEntry = oldest.Previous, oldest.Depth-1, oldest.PreviousUserChangeEntry
	p.next.Reverted = slices.DeleteFunc(slices.Clone(s.Reverted), func(entry int) bool { return entry > p.next.Top })
	p.moveBranch(head, oldest.Parent, "")
	empty := oldest.Previous == 0 && oldest.Parent == s.Start.Commit
	if empty && s.canReturnToStart() {
		p.update.To, p.update.DeleteBranch = s.Start, gitops.RefUpdate{Name: gitops.BranchRefPrefix + s.Branch, Old: oldest.Parent}
		result.DeletedBranch, p.next.Branch = s.Branch, ""
	}
	result.Files, result.Head = p.listFileResults(), p.update.To
	if sel.DryRun {
		return result, nil
	}
	p.events = []event.Event{{Kind: event.KindUndo, Text: formatSubjects(result.Steps), Paths: collectStepPaths(result.Steps), Commit: result.Steps[0].Commit.String()}}
	if err := p.commitTransaction("undo"); err != nil {
		return result, err
	}
	if result.Notices = p.notices; empty && result.DeletedBranch == "" {
		err = s.switchToAdvancedStart(&result)
	}
	return result, err
}

func (s *Session) wrapOverlapError(err error, action string) error {
	var conflict *gitops.ConflictError
	if errors.As(err, &conflict) {
		return fmt.Errorf("your uncommitted change to %s overlaps what the %s would change, so nothing was changed: stash it (git stash -u) and try again", s.formatRelativePaths(conflict.Paths...), action)
	}
	return err
}

// preserveSkippedSteps preserves the user changes saved in steps that git reset removed, which now leave the undo stack.
func (p *changePlan) preserveSkippedSteps(undone []Step) error {
	if undone[len(undone)-1].Depth+len(undone) > p.session.Depth {
		return nil
	}
	steps, err := p.session.LoadSteps(func(_ []Step, next Step) bool { return next.Entry > undone[len(undone)-1].Entry })
	p.preserveUserChanges(slices.DeleteFunc(steps, func(step Step) bool { return slices.Contains(p.next.Undone, step.Entry) }))
	return err
}

// preserveUserChanges preserves the user changes saved in steps that undo can no longer reach.
func (t *transaction) preserveUserChanges(steps []Step) {
	for _, step := range steps {
		for _, f := range step.Files {
			for _, blob := range f.listUserBlobs() {
				t.preserveFile(f.Path, blob, "had uncommitted changes before a step that is no longer on the branch")
			}
		}
	}
}

// listUserBlobs returns the user's work tree and staged versions that the step saved.
func (f FileChange) listUserBlobs() (blobs []gitops.ID) {
	if f.Before.HasContent() && (f.OffBranch || f.From != f.Base) {
		blobs = append(blobs, f.Before.Blob)
	}
	if staged := f.IndexBefore; staged.IsPresent() && !staged.IntentToAdd && staged.ID != f.Base.ID && staged.ID != f.From.ID {
		blobs = append(blobs, staged.ID)
	}
	return blobs
}

// canReturnToStart reports whether HEAD can return to s.Start without changing a file.
func (s *Session) canReturnToStart() bool {
	if s.Start.Branch == "" {
		return true
	}
	otherWorkTree, err := s.repo.FindBranchWorkTree(s.Start.Branch)
	return err == nil && otherWorkTree == "" && getBranchTip(s.repo, s.Start.Branch) == s.Start.Commit
}

// switchToAdvancedStart switches to a starting branch that has new commits, if git switch succeeds.
func (s *Session) switchToAdvancedStart(result *Result) (err error) {
	if s.repo.SwitchBranch(s.Start.Branch) != nil {
		result.Notices = append(result.Notices, fmt.Sprintf("staying on %s, because git switch %s failed", s.Branch, s.Start.Branch))
		return nil
	}
	t := s.beginTransaction()
	if tip := getBranchTip(s.repo, s.Branch); !tip.IsZero() && s.repo.IsAncestor(tip, getBranchTip(s.repo, s.Start.Branch)) {
		t.update.Refs, result.DeletedBranch = []gitops.RefUpdate{{Name: gitops.BranchRefPrefix + s.Branch, Old: tip}}, s.Branch
	}
	t.next.Branch = ""
	if err := t.commitEntry("undo"); err != nil {
		return err
	}
	result.Head, err = s.repo.ReadHead()
	return err
}
