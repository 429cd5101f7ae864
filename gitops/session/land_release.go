package session

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"miniclaude/gitops"
)

// minReleasedBytes is the total size below which land keeps the superseded versions of regenerated files.
const minReleasedBytes = 4 << 20

// supersededVersions are the versions of large files that commands wrote and then replaced.
type supersededVersions struct {
	paths []string
	sizes map[gitops.ID]int64
	steps []Step // every step in the log, including undone ones
}

// findSupersededVersions returns the large blobs at the paths that commands wrote more than once,
// except those in the commit head and those that contain the user's work.
func (t *transaction) findSupersededVersions(head gitops.ID) (found supersededVersions, err error) {
	s := t.session
	versions, retained := map[Path][]FileChange{}, map[gitops.ID]bool{}
	for entry := 1; entry <= s.Entries; entry++ {
		if id, _ := s.repo.ResolveRevision(s.ref.String() + ":" + getEntryPath(entry) + stepName); id.IsZero() {
			continue
		}
		step, err := s.loadStep(entry)
		if err != nil {
			return found, err
		}
		found.steps = append(found.steps, step)
		for _, f := range step.Files {
			if step.Command && f.After.HasContent() {
				versions[f.Path] = append(versions[f.Path], f)
			}
			for _, blob := range f.listUserBlobs() {
				retained[blob], retained[f.From.ID] = true, true
			}
		}
	}
	tree, err := t.ResolveTree(head)
	if err != nil {
		return found, err
	}
	found.sizes = map[gitops.ID]int64{}
	for _, path := range slices.Sorted(maps.Keys(versions)) {
		if len(versions[path]) < 2 {
			continue
		}
		final, err := t.FindFile(tree, string(path))
		if err != nil {
			return found, err
		}
		countBefore := len(found.sizes)
		for _, f := range versions[path] {
			for _, blob := range []gitops.ID{f.To.ID, f.After.Blob} {
				if size := t.GetBlobSize(blob); size > largeFileSize && f.To.ID != final.ID && !retained[blob] {
					found.sizes[blob] = size
				}
			}
		}
		if len(found.sizes) > countBefore {
			found.paths = append(found.paths, string(path))
		}
	}
	return found, nil
}

// releaseSupersededVersions makes the session stop referencing superseded versions, so that git gc can delete them.
// The step commits are replaced by copies without those files, which TraceLine still follows.
// It returns the copy of each replaced commit.
func (t *transaction) releaseSupersededVersions(head, landed gitops.ID) (copies map[gitops.ID]gitops.ID, err error) {
	versions, err := t.findSupersededVersions(head)
	var totalBytes int64
	for _, size := range versions.sizes {
		totalBytes += size
	}
	if err != nil || totalBytes < minReleasedBytes {
		return nil, err
	}
	args := []string{"rev-list", "--topo-order", "--reverse", "^" + landed.String(), head.String()}
	for _, anchor := range t.next.Anchors {
		args = append(args, anchor.String())
	}
	out, err := t.session.repo.RunGit(args...)
	if err != nil {
		return nil, err
	}
	copies = map[gitops.ID]gitops.ID{}
	for hex := range strings.FieldsSeq(out) {
		if err := t.copyCommitWithout(gitops.ParseID(hex), versions, copies); err != nil {
			return nil, err
		}
	}
	t.next.Anchors, t.next.Tip = replaceCommits(t.next.Anchors, copies), cmp.Or(copies[t.next.Tip], t.next.Tip)
	for commit, note := range t.notes {
		note.StepsAfter, note.StepsUpTo = cmp.Or(copies[note.StepsAfter], note.StepsAfter), cmp.Or(copies[note.StepsUpTo], note.StepsUpTo)
		t.notes[commit] = note
	}
	for _, step := range versions.steps {
		for _, f := range step.Files {
			for _, blob := range []gitops.ID{f.Before.Blob, f.After.Blob, f.IndexAfter.ID} {
				if versions.sizes[blob] > 0 {
					t.removedLogFiles = append(t.removedLogFiles, getEntryPath(step.Entry)+blob.String())
				}
			}
		}
	}
	t.notices = append(t.notices, fmt.Sprintf("the session no longer keeps %s of intermediate versions of %s; git gc --prune=now frees the space",
		humanize.IBytes(uint64(totalBytes)), t.session.formatRelativePaths(versions.paths...)))
	return copies, nil
}

// copyCommitWithout adds to copies a copy of the commit id without versions, unless the copy would be identical.
func (t *transaction) copyCommitWithout(id gitops.ID, versions supersededVersions, copies map[gitops.ID]gitops.ID) error {
	commit, err := t.ReadCommit(id)
	if err != nil {
		return err
	}
	removals := map[string]gitops.Entry{}
	for _, name := range versions.paths {
		entry, err := t.FindFile(commit.Tree, name)
		if err != nil {
			return err
		}
		if versions.sizes[entry.ID] > 0 {
			removals[name] = gitops.Entry{}
		}
	}
	parents := replaceCommits(commit.Parents, copies)
	if len(removals) == 0 && slices.Equal(parents, commit.Parents) {
		return nil
	}
	if commit.Tree, err = t.EditTree(commit.Tree, removals); err == nil {
		commit.Parents = parents
		copies[id] = t.AddCommit(*commit)
	}
	return err
}

func replaceCommits(commits []gitops.ID, copies map[gitops.ID]gitops.ID) (replaced []gitops.ID) {
	for _, commit := range commits {
		replaced = append(replaced, cmp.Or(copies[commit], commit))
	}
	return replaced
}

// isReleased reports whether land released the blob of entry and git gc has deleted it.
func (s *Session) isReleased(entry gitops.Entry) bool {
	if s.LandedOn == "" || !entry.IsFile() {
		return false
	}
	id, err := s.repo.ResolveRevision(entry.ID.String())
	return err == nil && id.IsZero()
}
