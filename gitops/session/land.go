package session

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// LandResult is the result of LandSteps.
type LandResult struct {
	Commits       []gitops.ID // the new commits on the target branch, oldest first
	DeletedBranch string      // the working branch
	Uncommitted   []string    // paths whose snapshotted changes are uncommitted again
	Notices       []string
}

// LandSteps creates the commits, switches to the target branch and deletes the working branch.
// Only new objects are written until the last hook has succeeded.
func (l *LandingPlan) LandSteps(hookOutput io.Writer) (landed LandResult, err error) {
	s, r := l.session, l.session.repo
	head, err := s.acquireLock()
	if err != nil {
		return landed, err
	}
	defer r.UnlockWorkTree()
	checkRefsUnchanged := func(head gitops.Head) error {
		if head != l.head || s.ref != l.ref || getBranchTip(r, l.Branch) != l.targetTip {
			return errors.New("the branches changed after the landing was planned, so nothing was landed: land again")
		}
		return checkRepositoryIdle(r)
	}
	if err := checkRefsUnchanged(head); err != nil {
		return landed, err
	}
	notes := map[gitops.ID]Note{}
	tip, committer := l.onto, r.NewCommitter()
	for i, p := range l.segments {
		if p.group == nil {
			tip, err = l.copyCommit(committer, p, tip)
		} else {
			tip, err = l.commitStepGroup(committer, p.group, tip, i == len(l.segments)-1, hookOutput)
			notes[tip] = p.group.note
		}
		if err != nil {
			return landed, err
		}
		landed.Commits = append(landed.Commits, tip)
	}
	if head, err = r.ReadHead(); err == nil {
		err = checkRefsUnchanged(head)
	}
	if err != nil {
		return landed, err
	}
	p, err := l.planCheckout(tip)
	if err != nil {
		return landed, err
	}
	p.notes = notes
	if !l.lastRewrittenStep.IsZero() {
		p.addAnchor(l.lastRewrittenStep, l.lastRewrittenStep)
	}
	p.update.From, p.update.To = head, gitops.Head{Branch: l.Branch, Commit: tip}
	p.update.Refs = []gitops.RefUpdate{{Name: gitops.BranchRefPrefix + l.Branch, Old: l.targetTip, New: tip}}
	p.update.DeleteBranch = gitops.RefUpdate{Name: gitops.BranchRefPrefix + head.Branch, Old: head.Commit}
	p.next.Branch, p.next.LandedOn, p.next.Undone = "", l.Branch, nil
	p.events = []event.Event{{Kind: event.KindLand, Text: l.Branch, Commit: tip.String()}}
	copies, err := p.releaseSupersededVersions(head.Commit, tip)
	if err != nil {
		return landed, err
	}
	if err := p.commitTransaction("land"); err != nil {
		return landed, err
	}
	if len(copies) > 0 {
		if err := r.DeleteHeadReflogEntries(func(commit gitops.ID) bool { return !copies[commit].IsZero() }); err != nil {
			p.notices = append(p.notices, err.Error()+"; git gc frees the space when they expire")
		}
	}
	s.pruneSupersededBackups(0)
	r.ReapplySparseCheckout()
	landed.DeletedBranch, landed.Notices = head.Branch, p.notices
	uncommittedChanges, err := l.objects.DiffTrees(l.treeWithoutSnapshots, head.Commit)
	for _, change := range uncommittedChanges {
		landed.Uncommitted = append(landed.Uncommitted, change.Path)
	}
	return landed, err
}

// copyCommit recreates a user commit on parent, as a rebase would.
func (l *LandingPlan) copyCommit(committer *gitops.Committer, p segment, parent gitops.ID) (gitops.ID, error) {
	parents := slices.Clone(p.userCommit.Parents)
	if len(parents) == 0 {
		parents = []gitops.ID{{}}
	}
	if parents[0] == parent && p.userCommit.Tree == p.to {
		return p.userCommit.ID, nil
	}
	parents[0] = parent
	return committer.CommitTree(p.to, p.userCommit.Message, &p.userCommit.Author, parents...)
}

// commitStepGroup commits run through the user's hooks. A formatter hook may stage changes,
// but only to files whose work tree content was exactly what is being committed.
func (l *LandingPlan) commitStepGroup(committer *gitops.Committer, run *StepGroup, parent gitops.ID, isLast bool, hookOutput io.Writer) (gitops.ID, error) {
	r := l.session.repo
	if !committer.HasHooks { // without hooks, git commit would scan the work tree needlessly
		return committer.CommitWithoutHooks(run.To, parent, run.Message)
	}
	status, err := r.ReadStatus(false)
	if err != nil {
		return gitops.ID{}, err
	}
	commit, err := committer.CommitWithHooks(run.To, parent, run.Message, hookOutput)
	if err != nil {
		return commit, err
	}
	staged, err := l.objects.DiffTrees(run.To, commit)
	for _, change := range staged {
		headBlob, err := r.ResolveRevision(l.head.Commit.String() + ":" + change.Path)
		if err != nil {
			return commit, err
		}
		if !isLast || headBlob != change.From.ID || slices.Contains(status.Changed, change.Path) || slices.Contains(status.Untracked, change.Path) {
			return commit, fmt.Errorf("a hook staged %s, which contains changes outside this commit, so nothing was landed: commit or stash them and land again", change.Path)
		}
	}
	return commit, err
}

// planCheckout plans the checkout from the working branch to the landed tree or commit. Files receive
// only the target's changes, so snapshotted edits remain in the work tree, uncommitted.
func (l *LandingPlan) planCheckout(landed gitops.ID) (*changePlan, error) {
	t := l.session.beginTransaction()
	incoming, err := t.DiffTrees(l.treeWithoutSnapshots, landed)
	if err != nil {
		return nil, err
	}
	committed, err := t.DiffTrees(l.head.Commit, landed)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, change := range slices.Concat(incoming, committed) {
		paths = append(paths, change.Path)
	}
	p, err := t.newPlan(append(paths, Step{Files: l.userChanges}.ListPaths()...))
	if err != nil {
		return nil, err
	}
	if err := p.planTreeChanges(incoming, committed); err != nil {
		return nil, l.session.wrapOverlapError(err, "landing")
	}
	t.preserveUserChanges(l.offBranch)
	tip, err := t.ResolveTree(l.head.Commit)
	for _, f := range l.userChanges {
		if err == nil {
			err = p.restoreUserChanges(f, tip)
		}
	}
	if err != nil {
		return nil, err
	}
	return p, p.finalizePlan()
}

// restoreUserChanges restages what the user had staged, and preserves any user version that tip may not contain.
func (p *changePlan) restoreUserChanges(f FileChange, tip gitops.ID) error {
	name := string(f.Path)
	final, err := p.FindFile(tip, name)
	if err != nil {
		return err
	}
	withEdit, err := p.MergeFile(name, f.Base, final, f.From)
	if err != nil && !gitops.IsConflict(err) {
		return err
	}
	if err != nil || withEdit != final || f.OffBranch {
		p.preserveFile(f.Path, f.Before.Blob, "had uncommitted changes that the agent then modified")
	}
	if f.IndexBefore.IntentToAdd || f.OffBranch {
		return nil
	}
	err = p.planIndexChange(f.Path, gitops.IndexEntry{Entry: f.Base}, gitops.IndexEntry{Entry: f.IndexBefore.Entry})
	if !gitops.IsConflict(err) {
		p.retainBlob(p.getPlannedIndexEntry(f.Path).ID)
		return err
	}
	if f.IndexBefore.Entry != f.From {
		p.preserveFile(f.Path, f.IndexBefore.ID, "had staged changes that no longer apply")
	}
	return nil
}
