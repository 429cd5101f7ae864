package session

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// changePlan computes changes to files and the index, merged with the user's later edits.
// It modifies neither, so an error during planning has no effect.
type changePlan struct {
	*transaction
	repo   *gitops.Repo
	index  map[string]gitops.IndexEntry // the current index entries
	files  map[Path]*fileUpdate
	staged map[Path]gitops.IndexEntry
	merged map[Path]bool

	aliases        map[string]bool    // see findAliasPaths
	backupPaths    map[Path]bool      // the paths that are restored from the session's backups
	skippedBackups map[Path]gitops.ID // those that have changed since their step, with the content that is not restored
}

// newPlan returns an empty plan with the index entries of paths loaded.
func (t *transaction) newPlan(paths []string) (p *changePlan, err error) {
	p = &changePlan{transaction: t, repo: t.session.repo, files: map[Path]*fileUpdate{}, staged: map[Path]gitops.IndexEntry{}, merged: map[Path]bool{}}
	p.aliases, p.backupPaths, p.skippedBackups = findAliasPaths(p.repo, paths), map[Path]bool{}, map[Path]gitops.ID{}
	if t.filters.pendingPaths = paths; len(paths) > 0 {
		p.index, err = p.repo.ReadIndex(paths)
	}
	return p, err
}

// loadFileUpdate returns the planned update of path. It starts as the file's current state.
func (p *changePlan) loadFileUpdate(path Path) (*fileUpdate, error) {
	if p.files[path] == nil {
		current, err := readUnaliasedFile(p.repo, string(path), p.aliases)
		if err != nil {
			return nil, err
		}
		p.files[path] = &fileUpdate{path, current, current}
	}
	return p.files[path], nil
}

// planFileChange plans to apply the change between from and to at path, keeping the user's edits.
func (p *changePlan) planFileChange(path Path, from, to File) error {
	f, err := p.loadFileUpdate(path)
	if err != nil {
		return err
	}
	current := f.New
	if err := cmp.Or(p.requireContent(path, from), p.requireContent(path, to)); err != nil {
		return err
	}
	if f.New, err = p.mergeFile(f, from, to); err != nil {
		return err
	}
	if current.HasContent() && from.HasContent() && to.HasContent() && !current.Link && !from.Link && !to.Link {
		f.New.Perm, _ = gitops.MergeValue(from.Perm, current.Perm, to.Perm)
		if private := from.Perm&0o044 != 0o044; private {
			f.New.Perm &= to.Perm | 0o700 // switching branches and back makes a private file world-readable
		}
	}
	return nil
}

func (p *changePlan) mergeFile(f *fileUpdate, from, to File) (File, error) {
	name, current := string(f.Path), f.New
	content := func(file File) File { file.Perm = 0; return file }
	switch {
	case content(current) == content(from):
		return to, nil
	case content(current) == content(to) || content(from) == content(to):
		return current, nil
	case !current.HasContent() || !from.HasContent() || current.Link || from.Link:
		return current, &gitops.ConflictError{Paths: []string{name}}
	}
	if current == f.Old {
		stored, err := p.storeFile(name)
		if err != nil {
			return current, err
		}
		if stored != current {
			return current, fmt.Errorf("%s is being written to: try again", name)
		}
		p.retainContent(current.Blob)
		p.Durable = true
	}
	// A checkout may have converted the line endings, which is not a user edit.
	cleanCurrent, err := p.cleanVersion(name, gitops.NewBlobEntry(current.Blob), gitops.Entry{})
	if err != nil {
		return current, err
	}
	if cleanFrom, err := p.cleanVersion(name, gitops.NewBlobEntry(from.Blob), gitops.Entry{}); err != nil || cleanFrom == cleanCurrent {
		if err == nil && current == f.Old && !p.hasSameText(current.Blob, cleanCurrent.ID) && !p.hasSameText(current.Blob, from.Blob) {
			p.preserveFile(f.Path, current.Blob, "had later changes that its clean filter removes")
		}
		return to, err
	}
	merged, err := p.mergeVersions(name, from, current, to)
	p.retainContent(merged)
	p.merged[f.Path], current.Blob = true, merged
	return current, err
}

// hasSameText reports whether two blobs are equal except for line endings and encoding.
func (p *changePlan) hasSameText(first, second gitops.ID) bool {
	firstContent, isFirstRead := p.ReadBlobWithLimit(first, gitops.MaxStoredFileSize)
	secondContent, isSecondRead := p.ReadBlobWithLimit(second, gitops.MaxStoredFileSize)
	return first == second || isFirstRead && isSecondRead && gitops.DecodeText(firstContent) == gitops.DecodeText(secondContent)
}

// getPlannedIndexEntry returns the planned index entry for path, or the current one.
func (p *changePlan) getPlannedIndexEntry(path Path) gitops.IndexEntry {
	if planned, ok := p.staged[path]; ok {
		return planned
	}
	return p.index[string(path)]
}

// planIndexChange is planFileChange for the index; it keeps the user's staged changes.
func (p *changePlan) planIndexChange(path Path, from, to gitops.IndexEntry) (err error) {
	current := p.getPlannedIndexEntry(path)
	next := current
	switch {
	case current.Unmerged:
		return &gitops.ConflictError{Paths: []string{string(path)}}
	case current.Entry == from.Entry:
		next.Entry, next.IntentToAdd = to.Entry, to.IntentToAdd
	default:
		if next.Entry, err = p.MergeFile(string(path), from.Entry, current.Entry, to.Entry); err != nil {
			return err
		}
		if next.Entry != current.Entry {
			p.retainBlob(current.ID)
			p.retainBlob(next.ID)
		}
	}
	next.AssumeUnchanged, _ = gitops.MergeValue(from.AssumeUnchanged, current.AssumeUnchanged, to.AssumeUnchanged)
	next.SkipWorktree, _ = gitops.MergeValue(from.SkipWorktree, current.SkipWorktree, to.SkipWorktree)
	if !next.IsPresent() {
		next = gitops.IndexEntry{}
	}
	p.staged[path] = next
	return nil
}

// planTreeChanges plans the equivalent of git checkout: changes for the files, indexChanges for the index.
func (p *changePlan) planTreeChanges(changes, indexChanges []gitops.Change) error {
	for _, change := range indexChanges {
		if err := p.planIndexChange(Path(change.Path), gitops.IndexEntry{Entry: change.From}, gitops.IndexEntry{Entry: change.To}); err != nil {
			return err
		}
	}
	from, to := map[string]gitops.Entry{}, map[string]gitops.Entry{}
	for _, change := range changes {
		if p.index[change.Path].SkipWorktree && !hasPath(p.repo, change.Path) {
			continue
		}
		from[change.Path], to[change.Path] = change.From, change.To
	}
	if err := p.Flush(); err != nil {
		return err
	}
	fromBlobs, err := p.ApplySmudgeFilters(from, p.storeContent)
	if err != nil {
		return err
	}
	toBlobs, err := p.ApplySmudgeFilters(to, p.storeContent)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(from)) {
		before, after := newFileFromEntry(from[name], fromBlobs[name]), newFileFromEntry(to[name], toBlobs[name])
		if after.Blob != to[name].ID {
			p.retainContent(after.Blob)
		}
		if err := p.planFileChange(Path(name), before, after); err != nil {
			return err
		}
		if f := p.files[Path(name)]; f.New.HasContent() && !f.New.Link && before.Perm != after.Perm && before.Perm != 0 {
			f.New.Perm = f.Old.Perm&^0o111 | after.Perm&0o111&(f.Old.Perm>>2) // a tree stores only the executable bit
		}
		for dir := range iterateParentDirectories(name) {
			if !after.HasContent() {
				p.update.PruneDirectories = append(p.update.PruneDirectories, Path(dir))
			}
		}
	}
	return nil
}

// finalizePlan checks for blocking paths and adds the planned changes to the transaction.
func (p *changePlan) finalizePlan() error {
	p.finalizeBackupChanges()
	isBeingRemoved := func(name string) bool {
		f := p.files[Path(name)]
		return f != nil && f.Old.HasContent() && !f.New.HasContent()
	}
	for _, path := range slices.Sorted(maps.Keys(p.files)) {
		f := p.files[path]
		if f.Old == f.New {
			continue
		}
		if blocker := findBlockingPath(p.repo, string(path), isBeingRemoved); f.New.HasContent() && blocker != "" {
			return fmt.Errorf("%s blocks the path %s, so nothing was changed: move it and try again", p.session.formatRelativePaths(blocker), p.session.formatRelativePaths(string(path)))
		}
		p.update.Files = append(p.update.Files, *f)
	}
	var added, topLevelPaths []string
	for _, path := range slices.Sorted(maps.Keys(p.staged)) {
		old, next := p.index[string(path)], p.staged[path]
		if old != next {
			p.update.Index = append(p.update.Index, indexUpdate{path, old, next})
		}
		if !old.IsPresent() && next.IsPresent() {
			top, _, _ := strings.Cut(string(path), "/")
			added, topLevelPaths = append(added, string(path)), append(topLevelPaths, top)
		}
	}
	if len(added) == 0 {
		return nil
	}
	// A new entry would evict a staged file with which it has a file/directory conflict.
	index, err := p.repo.ReadIndex(slices.Compact(topLevelPaths))
	overlaps := newOverlapPredicate(added)
	for name := range index {
		if planned, ok := p.staged[Path(name)]; overlaps(name) && (!ok || planned.IsPresent()) {
			return fmt.Errorf("the staged file %s conflicts with a path to be staged, so nothing was changed: unstage it and try again", p.session.formatRelativePaths(name))
		}
	}
	return err
}

// FileResult is the effect of an undo, redo or revert on one file.
type FileResult struct {
	Path    string
	Removed bool
	Merged  bool // a later edit by the user was retained
}

func (p *changePlan) listFileResults() (results []FileResult) {
	for _, f := range p.update.Files {
		results = append(results, FileResult{string(f.Path), !f.New.HasContent(), p.merged[f.Path]})
	}
	return results
}

// commitTransaction commits the transaction and refreshes the index stat data of the changed paths.
func (p *changePlan) commitTransaction(reason string) error {
	if err := p.saveReplacedFiles(); err != nil {
		return err
	}
	if err := p.commitEntry(reason); err != nil {
		return err
	}
	var tracked []string
	for _, entry := range p.update.Index {
		if entry.New.IsPresent() && !entry.New.SkipWorktree {
			tracked = append(tracked, string(entry.Path))
		}
	}
	p.repo.RefreshIndex(tracked)
	return nil
}
