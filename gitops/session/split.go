package session

import (
	"miniclaude/gitops"
)

// separateUserChanges removes from f.From and f.To, the user's version before and after the call, each
// uncommitted hunk that the call did not overlap. Those hunks stay in the work tree and off the branch.
// A file that cannot be merged by line, such as an untracked or binary one, is returned unchanged.
func separateUserChanges(objects *gitops.ObjectStore, f FileChange) (FileChange, error) {
	if !f.Base.IsFile() || !f.From.IsFile() || !f.To.IsFile() {
		return f, nil
	}
	name := string(f.Path)
	var from gitops.Entry
	to, err := objects.MergeFilePreferringTheirs(name, f.From, f.Base, f.To)
	if err == nil {
		from, err = objects.MergeFile(name, f.To, to, f.From)
	}
	if gitops.IsConflict(err) {
		return f, nil
	}
	f.From, f.To = from, to
	return f, err
}

// mergeStagedChanges returns the index entry after the step: f.To with the user's staged hunks that the step
// does not overlap. isComplete reports whether the entry contains all of those hunks and no snapshot does.
func mergeStagedChanges(objects *gitops.ObjectStore, f FileChange, isWholeSnapshot bool) (staged gitops.Entry, isComplete bool, err error) {
	if staged = f.IndexBefore.Entry; staged == f.Base || isWholeSnapshot || !staged.IsFile() || !f.From.IsFile() || !f.To.IsFile() {
		return f.To, false, nil
	}
	merged, err := objects.MergeFile(string(f.Path), f.From, staged, f.To)
	if !gitops.IsConflict(err) {
		return merged, f.From == f.Base, err
	}
	if merged, err = objects.MergeFilePreferringTheirs(string(f.Path), f.From, staged, f.To); gitops.IsConflict(err) {
		return f.To, false, nil
	}
	return merged, false, err
}
