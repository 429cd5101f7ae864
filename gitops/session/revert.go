package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// RevertSteps reverses the selected steps with one new commit on HEAD, authored by the user.
// It handles steps that UndoSteps rejects: pushed, landed, or followed by a user commit.
func (s *Session) RevertSteps(sel Selection) (result Result, err error) {
	head, err := s.acquireLock()
	if err != nil {
		return result, err
	}
	defer s.repo.UnlockWorkTree()
	if err := checkRepositoryIdle(s.repo); err != nil {
		return result, err
	}
	_, err = s.LoadSteps(func(_ []Step, step Step) bool {
		isSelected := sel.shouldInclude(result.Steps, step)
		if isSelected && !slices.Contains(s.Reverted, step.Entry) {
			result.Steps = append(result.Steps, step)
		}
		return isSelected
	})
	if err != nil {
		return result, err
	}
	if len(result.Steps) == 0 {
		return result, ErrNothingToUndo
	}
	t := s.beginTransaction()
	tree, treeWithUserChanges, err := t.buildRevertedTrees(head.Commit, result.Steps)
	if err != nil {
		return result, err
	}
	changes, err := t.DiffTrees(head.Commit, treeWithUserChanges)
	if err != nil {
		return result, err
	}
	for _, change := range changes {
		if s.isReleased(change.To) {
			return result, fmt.Errorf("land released that intermediate version of %s, so nothing was reverted: git mc undo --revert --all reverses the whole session", s.formatRelativePaths(change.Path))
		}
	}
	committedChanges, err := t.DiffTrees(head.Commit, tree)
	if err != nil {
		return result, err
	}
	p, err := t.newPlan(collectStepPaths(result.Steps))
	if err != nil {
		return result, err
	}
	if err := p.planTreeChanges(changes, committedChanges); err != nil {
		return result, s.wrapOverlapError(err, "revert")
	}
	for _, step := range result.Steps {
		if err := p.planBackupChanges(step, true); err != nil {
			return result, err
		}
	}
	if err := p.finalizePlan(); err != nil {
		return result, err
	}
	if len(changes) == 0 && len(p.update.Files) == 0 {
		return result, errors.New(strings.Join(append(p.notices, "HEAD does not contain that change, so there is nothing to revert"), "; "))
	}
	if result.Files, result.Head = p.listFileResults(), head; sel.DryRun {
		return result, nil
	}
	if result.Head.Commit, err = s.repo.NewCommitter().CommitTree(tree, fmt.Sprintf("Revert %q\n", formatSubjects(result.Steps)), nil, head.Commit); err != nil {
		return result, err
	}
	ref := gitops.RefUpdate{Name: gitops.BranchRefPrefix + head.Branch, Old: head.Commit, New: result.Head.Commit}
	if head.Branch == "" {
		ref.Name = "HEAD"
	}
	p.update.From, p.update.To, p.update.Refs = head, result.Head, []gitops.RefUpdate{ref}
	p.events = []event.Event{{Kind: event.KindUndo, Text: formatSubjects(result.Steps), Paths: collectStepPaths(result.Steps), Commit: ref.New.String()}}
	err = p.commitTransaction("revert")
	result.Notices = p.notices
	return result, err
}

// buildRevertedTrees returns the tree of commit with the changes of steps reverted. The uncommitted changes
// that the steps overwrote are only in treeWithUserChanges, so the revert commit does not publish them.
func (t *transaction) buildRevertedTrees(commit gitops.ID, steps []Step) (tree, treeWithUserChanges gitops.ID, err error) {
	if tree, err = t.ResolveTree(commit); err != nil {
		return tree, tree, err
	}
	treeWithUserChanges = tree
	t.next.Reverted = slices.Clone(t.next.Reverted)
	for _, step := range steps {
		var toBase, toUserVersion []gitops.Change
		for _, f := range step.Files {
			if f, err = separateUserChanges(t.ObjectStore, f); err != nil { // an older session snapshots whole files
				return tree, tree, err
			}
			toBase = append(toBase, gitops.Change{Path: string(f.Path), From: f.To, To: f.Base})
			toUserVersion = append(toUserVersion, gitops.Change{Path: string(f.Path), From: f.To, To: f.From})
		}
		if tree, err = t.applyReversal(tree, step, toBase); err != nil {
			return tree, tree, err
		}
		if treeWithUserChanges, err = t.applyReversal(treeWithUserChanges, step, toUserVersion); err != nil {
			return tree, tree, err
		}
		t.next.Reverted = append(t.next.Reverted, step.Entry)
	}
	return tree, treeWithUserChanges, t.Flush()
}

// applyReversal applies changes, which reverse step, to tree.
func (t *transaction) applyReversal(tree gitops.ID, step Step, changes []gitops.Change) (gitops.ID, error) {
	tree, conflicts, err := applyChanges(t.ObjectStore, tree, changes)
	if err == nil && len(conflicts) > 0 {
		err = fmt.Errorf("later commits changed the same lines of %s, so nothing was reverted: resolve it with git revert %s", t.session.formatRelativePaths(conflicts...), step.Commit.FormatShort())
	}
	return tree, err
}
