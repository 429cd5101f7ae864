package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

// CheckpointResult is the effect of a tool call on the repository.
type CheckpointResult struct {
	Commit  string // "" if nothing was committed
	Paths   []string
	Diff    string
	Notices []string

	UncoveredPaths []string // changed paths that undo cannot restore; directories end in a slash
}

// branchSwitchedError reports that HEAD left the branch, so the turn cannot continue.
type branchSwitchedError struct{ error }

// finishCall stores a journaled call as a step. isRecovery is true if an earlier process failed to.
func (s *Session) finishCall(call *pendingCall, isRecovery bool) (outcome CheckpointResult, err error) {
	r, head := s.repo, call.Head
	recheck := isRecovery || call.WholeTree // the user may have changed HEAD and the index in the meantime
	if recheck {
		if head, err = s.readHead(); err != nil {
			return outcome, err
		}
	}
	c := &comparison{transaction: s.beginTransaction(), call: call, repo: r, before: map[string]capturedFile{}}
	c.update.EndStep = true
	for _, file := range call.Files {
		c.before[string(file.Path)] = file
	}
	if c.treeBefore, err = c.ResolveTree(call.Head.Commit); err != nil {
		return outcome, corruptJournalError{err}
	}
	if c.treeAfter, err = c.ResolveTree(head.Commit); err != nil {
		return outcome, err
	}
	paths, err := c.listChangedPaths()
	if c.filters.pendingPaths = slices.Clone(paths); err == nil {
		paths, err = c.filterStorablePaths(paths)
	}
	if err == nil && isRecovery {
		paths, err = c.dropLaterEdits(paths)
	}
	if err == nil {
		paths, err = c.deferLargeFiles(paths)
	}
	if err != nil {
		return outcome, err
	}

	var files []FileChange
	var interrupted error
	if recheck && (head.Branch != call.Head.Branch && !s.isBranchCheckedOut(head) || r.GetOperationInProgress() != "") {
		interrupted = branchSwitchedError{fmt.Errorf("the branch was switched, or a merge or rebase started, during %s: its changes were not committed", call.Subject)}
		err = c.preserveUserVersions(paths, "had uncommitted changes before the branch was switched")
	} else if files, err = c.buildFileChanges(paths); isRecovery && errors.As(err, new(*gitops.CommandError)) {
		// Git rejects these files, for example because a filter fails. That must not block the work tree permanently.
		c.notices = append(c.notices, fmt.Sprintf("the changes of %s to %s stay uncommitted: %v", call.Subject, s.formatRelativePaths(paths...), err))
		err = c.preserveUserVersions(paths, "had uncommitted changes before that call")
	}
	if err == nil {
		c.backedUpPaths, err = c.storeExcludedChanges(interrupted == nil)
	}
	if err == nil && len(files)+len(c.backedUpPaths) > 0 {
		outcome.Diff = c.formatDiff(files) // before createStep removes the user's hunks from files
		err = c.createStep(head, files, recheck)
	}
	if err == nil && recheck {
		err = c.preserveReplacedStagedVersions(files)
	}
	switch {
	case err != nil:
		return outcome, err
	case c.step != nil:
		outcome.Commit, outcome.Paths = c.step.Commit.String(), c.step.ListPaths()
		err = c.commitEntry("step")
	case len(c.blobs)+len(c.deferredPaths) > 0:
		err = c.commitEntry("call")
	default:
		err = removeJournal(r, callFile)
	}
	outcome.Paths = append(outcome.Paths, c.deferredPaths...)
	if outcome.Notices, outcome.UncoveredPaths = c.notices, c.listUncoveredPaths(); err != nil {
		return outcome, err
	}
	return outcome, interrupted
}

func (s *Session) isBranchCheckedOut(head gitops.Head) bool {
	return s.Branch != "" && s.Branch == head.Branch
}

// createStep creates the snapshot commit, the step commit and the Step record.
func (c *comparison) createStep(head gitops.Head, files []FileChange, recheck bool) (err error) {
	if c.next.Branch == "" {
		c.next.Top, c.next.Depth, c.next.LastUserChangeEntry, c.next.Reverted, c.next.LandedOn = 0, 0, 0, nil, ""
	}
	step := &Step{Entry: c.next.Entries + 1, Previous: c.next.Top, PreviousUserChangeEntry: c.next.LastUserChangeEntry,
		Depth: c.next.Depth + 1, Turn: c.next.Turns,
		Subject: c.call.Subject, Command: c.call.Command, Parent: head.Commit, Files: files, BackedUp: c.backedUpPaths}
	if err := c.planStaging(step, recheck); err != nil {
		return err
	}
	userEdits, agentEdits := map[string]gitops.Entry{}, map[string]gitops.Entry{}
	var snapshotted, saved []string
	for _, f := range files {
		name := string(f.Path)
		if f.From != f.Base {
			userEdits[name], snapshotted = f.From, append(snapshotted, name)
		} else if f.HasUserChanges() {
			saved = append(saved, name)
		}
		if f.To != f.From {
			agentEdits[name] = f.To
		}
		for _, blob := range []gitops.ID{f.Before.Blob, f.After.Blob, f.IndexBefore.ID, f.IndexAfter.ID} {
			switch blob {
			case f.Base.ID, f.From.ID, f.To.ID:
			case f.IndexBefore.ID, f.IndexAfter.ID:
				c.retainBlob(blob)
			default:
				c.retainContent(blob)
			}
		}
		if f.IndexBefore.IntentToAdd {
			c.AddBlob(nil)
		}
	}
	tree, parent := c.treeAfter, head.Commit
	if len(userEdits) > 0 {
		message := SnapshotSubject + collapseWhitespace(formatList(snapshotted)) + "\n\nYour uncommitted work, as it was before the next commit."
		if tree, step.Snapshot, err = commitEdits(c.ObjectStore, tree, userEdits, message, parent); err != nil {
			return err
		}
		parent = step.Snapshot
		c.notices = append(c.notices, "this step overlaps your uncommitted work in "+c.session.formatRelativePaths(snapshotted...)+": that part is in a snapshot commit on the working branch, until undo or land")
	}
	if len(saved) > 0 {
		c.notices = append(c.notices, "your uncommitted version of "+c.session.formatRelativePaths(saved...)+" is saved in the session; undo restores it")
	}
	message := "miniclaude: " + step.Subject
	if step.Command {
		message += "\n\n" + strings.Join(mapStrings(step.ListPaths(), collapseWhitespace), "\n")
	}
	if _, step.Commit, err = commitEdits(c.ObjectStore, tree, agentEdits, message+formatTrailer(c.next.ID, step.Entry), parent); err != nil {
		return err
	}
	if err := c.recordDirectoryChanges(step); err != nil {
		return err
	}
	c.step, c.notes[step.Commit] = step, c.call.Note
	c.next.pushStep(*step)
	c.next.Undone = nil
	if step.Depth == 1 {
		c.next.First = step.Commit
	}
	c.addAnchor(step.Commit, head.Commit)
	c.moveBranch(head, step.Commit, c.call.Note.Prompt)
	return nil
}

// pushStep makes step the top of the undo stack.
func (s *State) pushStep(step Step) {
	s.Top, s.Depth = step.Entry, step.Depth
	if slices.ContainsFunc(step.Files, FileChange.HasUserChanges) {
		s.LastUserChangeEntry = step.Entry
	}
}

func commitEdits(objects *gitops.ObjectStore, tree gitops.ID, edits map[string]gitops.Entry, message string, parent gitops.ID) (edited, commit gitops.ID, err error) {
	if edited, err = objects.EditTree(tree, edits); err == nil {
		commit, err = objects.CreateCommit(edited, message, parent)
	}
	return edited, commit, err
}

// planStaging separates the user's changes from the step's, and plans the index update, without which the user's next commit would revert the step.
func (c *comparison) planStaging(step *Step, recheck bool) (err error) {
	var index map[string]gitops.IndexEntry
	if recheck {
		if index, err = c.call.scan.readIndexEntries(c.repo, step.ListPaths()); err != nil {
			return err
		}
	}
	for i := range step.Files {
		f := &step.Files[i]
		current := f.IndexBefore
		if recheck {
			current = index[string(f.Path)]
		}
		// The command itself may have staged its result or reset the path. Any other entry was staged by the user.
		if current.Entry != f.To && current.Entry != f.Base && !current.Unmerged {
			f.IndexBefore = current
		}
		if f.IndexAfter = f.IndexBefore; !f.OffBranch {
			whole := *f
			if *f, err = separateUserChanges(c.ObjectStore, *f); err != nil {
				return err
			}
			c.recordLargeFile(*f, whole.To)
			f.IndexAfter = gitops.IndexEntry{}
			if f.IndexAfter.Entry, f.StillStaged, err = mergeStagedChanges(c.ObjectStore, *f, f.From != f.Base && f.From == whole.From); err != nil {
				return err
			}
			if f.To.IsPresent() {
				f.IndexAfter.AssumeUnchanged = f.IndexBefore.AssumeUnchanged
				f.IndexAfter.SkipWorktree = f.IndexBefore.SkipWorktree && f.Before.HasContent()
			}
		}
		if current != f.IndexAfter {
			c.update.Index = append(c.update.Index, indexUpdate{f.Path, current, f.IndexAfter})
		}
	}
	return nil
}

// recordDirectoryChanges records created and removed directories, so that undo and redo prune only those.
func (c *comparison) recordDirectoryChanges(step *Step) error {
	existed := map[string]bool{}
	add := func(name Path) {
		for dir := range iterateParentDirectories(string(name)) {
			existed[dir] = true
		}
	}
	for _, dir := range c.call.Directories {
		add(dir + "/x")
	}
	for _, name := range c.call.ExcludedPaths {
		add(name)
	}
	for _, file := range c.call.Files {
		if file.File.HasContent() {
			add(file.Path)
		}
	}
	seen := map[string]bool{}
	for _, name := range step.ListPaths() {
		for dir := range iterateParentDirectories(name) {
			if seen[dir] {
				break
			}
			seen[dir] = true
			entry, err := c.FindEntry(c.treeBefore, dir)
			if err != nil {
				return err
			}
			before := existed[dir] || entry.Mode == filemode.Dir && c.call.Partial
			if existsNow := isDirectory(c.repo.GetAbsolutePath(dir)); existsNow && !before {
				step.CreatedDirectories = append(step.CreatedDirectories, Path(dir))
			} else if !existsNow {
				step.RemovedDirectories = append(step.RemovedDirectories, Path(dir))
			}
		}
	}
	return nil
}

// maxDiffBytes limits both the size of a diffed file and the total diff of one step.
const maxDiffBytes = 1 << 20

func (c *comparison) formatDiff(files []FileChange) string {
	var diff strings.Builder
	for i, f := range files {
		if diff.Len() > maxDiffBytes || i == 200 {
			fmt.Fprintf(&diff, "and %d more files: see git mc diff\n", len(files)-i)
			break
		}
		before, smallBefore := c.ReadBlobWithLimit(f.From.ID, maxDiffBytes)
		after, smallAfter := c.ReadBlobWithLimit(f.To.ID, maxDiffBytes)
		if smallBefore && smallAfter {
			diff.WriteString(gitops.FormatDiff(string(f.Path), before, after))
		} else {
			fmt.Fprintf(&diff, "%s is too large to show: see git mc diff\n", f.Path)
		}
	}
	return secrets.MaskText(diff.String())
}
