package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"miniclaude/gitops/event"
)

// RedoSteps reapplies the last count undone steps.
func (s *Session) RedoSteps(count int) (result Result, err error) {
	head, err := s.acquireLock()
	if err != nil {
		return result, err
	}
	defer s.repo.UnlockWorkTree()
	switch {
	case len(s.Undone) == 0:
		return result, errors.New("there is no undone step to redo")
	case count > len(s.Undone):
		return result, fmt.Errorf("only %d of the %d steps can be redone: run git mc redo %[1]d", len(s.Undone), count)
	case s.Branch != "" && !s.isBranchCheckedOut(head):
		return result, s.newNotCheckedOutError()
	}
	if err := checkRepositoryIdle(s.repo); err != nil {
		return result, err
	}
	rest, tip := s.Undone[:len(s.Undone)-count], head.Commit
	for _, entry := range slices.Backward(s.Undone[len(rest):]) {
		step, err := s.loadStep(entry)
		if err != nil {
			return result, err
		}
		if step.Parent != tip {
			return result, fmt.Errorf("the branch has moved since step %d (%s) was undone: apply it with git cherry-pick %s", step.Depth, step.Subject, step.Commit.FormatShort())
		}
		result.Steps, tip = append(result.Steps, step), step.Commit
	}
	p, err := s.beginTransaction().newPlan(collectStepPaths(result.Steps))
	if err != nil {
		return result, err
	}
	for _, step := range result.Steps {
		for _, f := range step.Files {
			if err := cmp.Or(p.planFileChange(f.Path, f.Before, f.After), p.planIndexChange(f.Path, f.IndexBefore, f.IndexAfter)); err != nil {
				return result, s.wrapOverlapError(err, "redo")
			}
		}
		if err := p.planBackupChanges(step, false); err != nil {
			return result, err
		}
		p.update.PruneDirectories = append(p.update.PruneDirectories, step.RemovedDirectories...)
		p.next.pushStep(step)
	}
	if err := p.finalizePlan(); err != nil {
		return result, err
	}
	p.next.Undone = rest
	p.moveBranch(head, tip, cmp.Or(readNote(s.repo, result.Steps[0].Commit), &Note{Prompt: s.Title}).Prompt)
	p.events = []event.Event{{Kind: event.KindRedo, Text: formatSubjects(result.Steps), Paths: collectStepPaths(result.Steps), Commit: tip.String()}}
	err = p.commitTransaction("redo")
	result.Files, result.Head, result.Notices = p.listFileResults(), p.update.To, p.notices
	return result, err
}
