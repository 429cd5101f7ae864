package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// LandingPlan describes how a session is applied to a branch. Set each group's Message, then call LandSteps.
type LandingPlan struct {
	Branch           string
	StepGroups       []*StepGroup
	OverlappingPaths []string // paths whose snapshotted edits overlap the agent's and would be committed too

	session              *Session
	isPerTurn            bool // a group contains the steps of only one turn
	objects              *gitops.ObjectStore
	ref                  gitops.ID   // the session ref at planning time
	head                 gitops.Head // the working branch
	targetTip            gitops.ID   // the target branch; zero if it is new
	onto                 gitops.ID   // the parent of the first new commit
	segments             []segment
	treeWithoutSnapshots gitops.ID              // the working branch's tree without the snapshots
	userChanges          []FileChange           // the user's changes saved in the steps, oldest first
	pending              map[Path]gitops.Change // the net change of the latest steps, not yet applied to treeWithoutSnapshots
	offBranch            []Step                 // steps that the user has reworded, squashed or removed
	lastRewrittenStep    gitops.ID              // the last rebased or amended step commit, which the session does not reference yet
}

// StepGroup is a sequence of consecutive steps that is squashed into one commit.
type StepGroup struct {
	From, To gitops.ID // its trees, on the target branch
	Prompts  []string
	Message  string

	note Note
	turn int // of its first step
}

// segment is a step group, a user commit, or a user's merge of the target branch.
type segment struct {
	group        *StepGroup
	userCommit   *gitops.Commit
	mergedTarget gitops.ID // the commit of the target branch that was merged
	from, to     gitops.ID // its trees without the snapshots; after replay, to is its new tree
}

// PlanLanding plans a landing on the starting branch, or on a new branch if branch is not empty.
// It changes nothing, and returns the errors that LandSteps would.
func (s *Session) PlanLanding(branch string) (*LandingPlan, error) {
	return s.buildLandingPlan(branch, false)
}

// PlanLandingPerTurn is PlanLanding with a separate group for each turn.
func (s *Session) PlanLandingPerTurn(branch string) (*LandingPlan, error) {
	return s.buildLandingPlan(branch, true)
}

func (s *Session) buildLandingPlan(branch string, isPerTurn bool) (*LandingPlan, error) {
	head, err := s.acquireLock()
	if err != nil {
		return nil, err
	}
	defer s.repo.UnlockWorkTree()
	switch {
	case s.LandedOn != "":
		return nil, fmt.Errorf("session %s has already been landed on %s", s.ID, s.LandedOn)
	case s.Branch == "":
		return nil, errors.New("there is no step to land")
	case !s.isBranchCheckedOut(head):
		return nil, s.newNotCheckedOutError()
	}
	l := &LandingPlan{Branch: cmp.Or(branch, s.Start.Branch), session: s, isPerTurn: isPerTurn, objects: s.repo.NewObjectStore(), ref: s.ref, head: head}
	if err := cmp.Or(checkRepositoryIdle(s.repo), l.checkTarget()); err != nil {
		return nil, err
	}
	if err := l.splitSegments(); err != nil {
		return nil, err
	}
	tree, err := l.replaySegments()
	if conflict, ok := errors.AsType[*gitops.ConflictError](err); ok {
		return nil, fmt.Errorf("%s has new commits with conflicts in %s, so nothing was landed: git merge --autostash %[1]s here and land again, or use --branch NAME", l.Branch, s.formatRelativePaths(conflict.Paths...))
	} else if err != nil {
		return nil, err
	}
	_, err = l.planCheckout(tree)
	return l, err
}

func (l *LandingPlan) checkTarget() error {
	s, r := l.session, l.session.repo
	if l.Branch == "" {
		return errors.New("the session began on a detached HEAD: name a new branch with git mc land --branch NAME")
	}
	if l.Branch != s.Start.Branch && !r.IsValidBranchName(l.Branch) {
		return fmt.Errorf("%q is not a valid branch name: choose another", l.Branch)
	}
	if l.targetTip = getBranchTip(r, l.Branch); l.Branch != s.Start.Branch && !l.targetTip.IsZero() {
		return fmt.Errorf("the branch %s exists already: --branch takes a new name", l.Branch)
	}
	otherWorkTree, err := r.FindBranchWorkTree(l.Branch)
	if otherWorkTree != "" && !l.targetTip.IsZero() {
		return fmt.Errorf("%s is checked out in %s: switch away from it there, or use --branch NAME", l.Branch, otherWorkTree)
	}
	return err
}

// splitSegments splits the working branch into segments and removes the snapshots from them.
func (l *LandingPlan) splitSegments() error {
	s, r := l.session, l.session.repo
	steps, err := s.LoadSteps(nil)
	if err != nil {
		return err
	}
	stepsByEntry := map[int]Step{}
	for _, step := range steps {
		stepsByEntry[step.Entry] = step
	}
	args := []string{"rev-list", "--first-parent", "--reverse", l.head.Commit.String()}
	for _, known := range []gitops.ID{s.Start.Commit, getBranchTip(r, s.Start.Branch)} {
		if !known.IsZero() {
			args = append(args, "^"+known.String())
		}
	}
	out, err := r.RunGit(args...)
	if err != nil {
		return err
	}
	commits, fork := strings.Fields(out), l.head.Commit
	if len(commits) > 0 {
		if fork, err = r.ResolveRevision(commits[0] + "^"); err != nil {
			return err
		}
	}
	if l.treeWithoutSnapshots, err = l.objects.ResolveTree(fork); err != nil {
		return err
	}
	l.onto = cmp.Or(l.targetTip, fork)
	l.pending = map[Path]gitops.Change{}
	landedEntries := map[int]bool{}
	parent := fork
	for _, hex := range commits {
		commit, err := l.objects.ReadCommit(gitops.ParseID(hex))
		if err != nil {
			return err
		}
		switch step, isStep := stepsByEntry[l.parseStepEntry(commit)]; {
		case len(commit.Parents) < 2 && strings.HasPrefix(commit.Message, SnapshotSubject):
			err = l.applyPendingChanges()
		case isStep:
			landedEntries[step.Entry], err = true, l.addStep(step, commit.ID, parent)
		default:
			err = l.addUserCommit(commit, parent)
		}
		if parent = commit.ID; err != nil {
			return err
		}
	}
	l.offBranch = slices.DeleteFunc(steps, func(step Step) bool { return landedEntries[step.Entry] })
	return l.applyPendingChanges()
}

// parseStepEntry returns the log entry of the step that commit is, or is a rebased or amended copy of.
// It returns 0 for any other commit, including a step that the user has reworded.
func (l *LandingPlan) parseStepEntry(commit *gitops.Commit) int {
	sessionID, entry := parseTrailer(commit.Message)
	if sessionID != l.session.ID || len(commit.Parents) > 1 || !strings.HasPrefix(commit.Message, "miniclaude: ") {
		return 0
	}
	return entry
}

// addStep adds step to the current group. commit is the step's commit or a rewritten copy of it.
func (l *LandingPlan) addStep(step Step, commit, parent gitops.ID) (err error) {
	if last := len(l.segments) - 1; last < 0 || l.segments[last].group == nil || l.isPerTurn && l.segments[last].group.turn != step.Turn {
		if err := l.applyPendingChanges(); err != nil {
			return err
		}
		group := &StepGroup{turn: step.Turn, note: Note{Session: l.session.ID, StepsAfter: parent}}
		l.segments = append(l.segments, segment{group: group, from: l.treeWithoutSnapshots, to: l.treeWithoutSnapshots})
	}
	group := l.segments[len(l.segments)-1].group
	group.note.StepsUpTo = commit
	if note := readNote(l.session.repo, step.Commit); note != nil && !slices.Contains(group.Prompts, note.Prompt) {
		group.Prompts = append(group.Prompts, note.Prompt)
		group.note.Prompt, group.note.Model = group.Prompts[0], note.Model
	}
	var changes []gitops.Change
	for _, f := range step.Files {
		if changes = append(changes, gitops.Change{Path: string(f.Path), From: f.From, To: f.To}); f.HasUserChanges() {
			l.userChanges = append(l.userChanges, f)
		}
	}
	if commit != step.Commit {
		l.lastRewrittenStep = commit
		changes, err = l.objects.DiffTrees(parent, commit)
	}
	for _, change := range changes {
		if earlier, ok := l.pending[Path(change.Path)]; ok {
			change.From = earlier.From
		}
		l.pending[Path(change.Path)] = change
	}
	return err
}

func (l *LandingPlan) applyPendingChanges() error {
	if len(l.pending) == 0 {
		return nil
	}
	defer clear(l.pending)
	return l.applyToLastSegment(slices.Collect(maps.Values(l.pending)))
}

func (l *LandingPlan) addUserCommit(commit *gitops.Commit, parent gitops.ID) error {
	if err := cmp.Or(l.checkMergedHistory(commit), l.applyPendingChanges()); err != nil {
		return err
	}
	next := segment{userCommit: commit, from: l.treeWithoutSnapshots}
	if parents := commit.Parents; len(parents) == 2 && l.session.repo.IsAncestor(parents[1], l.onto) {
		next.mergedTarget = parents[1]
	}
	l.segments = append(l.segments, next)
	changes, err := l.objects.DiffTrees(parent, commit.ID)
	if err != nil {
		return err
	}
	return l.applyToLastSegment(changes)
}

// checkMergedHistory returns an error if commit merges a history with a snapshot commit that the target lacks.
// Land rewrites only first parents, so that snapshot would reach the target.
func (l *LandingPlan) checkMergedHistory(commit *gitops.Commit) error {
	if len(commit.Parents) < 2 {
		return nil
	}
	args := []string{"rev-list", "--max-count=1", "--basic-regexp", "--grep=^" + SnapshotSubject}
	for _, parent := range commit.Parents[1:] {
		args = append(args, parent.String())
	}
	if !l.onto.IsZero() {
		args = append(args, "^"+l.onto.String())
	}
	snapshot, err := l.session.repo.RunGit(args...)
	if snapshot != "" {
		return fmt.Errorf("your merge %s would put %s, a snapshot of uncommitted work, on %s, so nothing was landed: remove the merge with git rebase --autostash %s and land again",
			commit.ID.FormatShort(), gitops.ParseID(snapshot).FormatShort(), l.Branch, cmp.Or(l.session.Start.Branch, l.onto.FormatShort()))
	}
	return err
}

// applyToLastSegment adds changes to the last segment. A snapshotted edit that a change depends on is included.
func (l *LandingPlan) applyToLastSegment(changes []gitops.Change) (err error) {
	var conflicts []string
	l.treeWithoutSnapshots, conflicts, err = applyChanges(l.objects, l.treeWithoutSnapshots, changes)
	l.segments[len(l.segments)-1].to = l.treeWithoutSnapshots
	l.OverlappingPaths = slices.Compact(slices.Sorted(slices.Values(append(l.OverlappingPaths, conflicts...))))
	return err
}

// applyChanges merges each change into tree. A conflicting path is listed in conflicts and set to change.To.
func applyChanges(objects *gitops.ObjectStore, tree gitops.ID, changes []gitops.Change) (_ gitops.ID, conflicts []string, err error) {
	edits := map[string]gitops.Entry{}
	for _, change := range changes {
		current, err := objects.FindFile(tree, change.Path)
		if err != nil {
			return tree, nil, err
		}
		merged, err := objects.MergeFile(change.Path, change.From, current, change.To)
		if gitops.IsConflict(err) {
			merged, conflicts = change.To, append(conflicts, change.Path)
		} else if err != nil {
			return tree, nil, err
		}
		if merged != current {
			edits[change.Path] = merged
		}
	}
	tree, err = objects.EditTree(tree, edits)
	return tree, conflicts, err
}

// replaySegments rebases the segments onto the target branch and returns the final tree.
func (l *LandingPlan) replaySegments() (tree gitops.ID, err error) {
	target, err := l.objects.ResolveTree(l.onto)
	if err != nil {
		return tree, err
	}
	if target, err = l.objects.EditTree(target, nil); err != nil { // an unborn branch has the empty tree
		return tree, err
	}
	tree = target
	var replayed []segment
	var openGroup *StepGroup // the group that the agent's next change is added to
	for i, p := range l.segments {
		base, ours := p.from, tree
		if !p.mergedTarget.IsZero() { // the user's merge resolves all earlier segments against the target
			ours = target
			if base, err = l.objects.ResolveTree(p.mergedTarget); err != nil {
				return tree, err
			}
		}
		next, err := l.objects.MergeTrees(base, ours, p.to)
		resolvedLater := slices.ContainsFunc(l.segments[i+1:], func(later segment) bool { return !later.mergedTarget.IsZero() })
		if gitops.IsConflict(err) && resolvedLater && (p.group != nil || !p.mergedTarget.IsZero()) {
			next = tree
		} else if err != nil {
			return tree, err
		}
		switch {
		case p.group == nil && p.mergedTarget.IsZero():
			replayed, openGroup = append(replayed, segment{userCommit: p.userCommit, to: next}), nil
		case openGroup == nil || l.isPerTurn && p.group != nil && p.group.turn != openGroup.turn:
			openGroup = cmp.Or(p.group, &StepGroup{Prompts: []string{l.session.Title}, note: Note{Session: l.session.ID, Prompt: l.session.Title}})
			openGroup.From, replayed = tree, append(replayed, segment{group: openGroup})
		case p.group != nil:
			openGroup.Prompts, openGroup.note.StepsUpTo = append(openGroup.Prompts, p.group.Prompts...), p.group.note.StepsUpTo
		}
		if tree = next; openGroup != nil {
			openGroup.To, replayed[len(replayed)-1].to = tree, tree
		}
	}
	l.segments = slices.DeleteFunc(replayed, func(p segment) bool { return p.group != nil && p.group.From == p.group.To })
	for _, p := range l.segments {
		if p.group != nil {
			l.StepGroups = append(l.StepGroups, p.group)
		}
	}
	return tree, l.objects.Flush()
}
