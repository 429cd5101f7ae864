package session

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"miniclaude/gitops"
)

// A capture needs the metadata of every tracked file and the entries of every directory. Git status would read
// both again, so it is asked only about the paths that the capture cannot classify itself.

// maxStatusPathCount is the number of paths above which git status of the whole work tree is faster.
const maxStatusPathCount = 100

// indexListing is the parsed index at one HEAD commit.
type indexListing struct {
	head     gitops.ID
	metadata fileMetadata // of the index file
	time     int64        // the file system's time before it was read

	files            []gitops.TrackedFile
	paths            []string            // of files
	namesByDirectory map[string][]string // the tracked files and subdirectories of each directory
	stagedPaths      []string            // those that differ between head and the index
}

// loadIndexListing returns previous, which may be nil, if it is current, and otherwise reads the index.
func loadIndexListing(r *gitops.Repo, previous *indexListing, head gitops.ID, scanTime int64) (*indexListing, error) {
	listing := &indexListing{head: head, metadata: statPath(r.GetIndexPath()), time: scanTime, namesByDirectory: map[string][]string{".": nil}}
	if previous.isCurrent(r) && previous.head == head {
		return previous, nil
	}
	var reads errgroup.Group
	reads.Go(func() (err error) { listing.stagedPaths, err = r.ListStagedPaths(head); return err })
	reads.Go(func() (err error) {
		listing.files, err = r.ListIndex(nil)
		listing.buildPathLookups()
		return err
	})
	return listing, reads.Wait()
}

// isCurrent reports whether the index file is unchanged since l, which may be nil, was read.
func (l *indexListing) isCurrent(r *gitops.Repo) bool {
	return l != nil && !statPath(r.GetIndexPath()).mayDifferFrom(l.metadata, l.time)
}

// readIndexEntries returns the index entries of paths, from the listing of s, which may be nil, if that is current.
func (s *workTreeScan) readIndexEntries(r *gitops.Repo, paths []string) (map[string]gitops.IndexEntry, error) {
	if s == nil || !s.index.isCurrent(r) {
		return r.ReadIndex(paths)
	}
	entries := map[string]gitops.IndexEntry{}
	for _, name := range paths {
		if index, isTracked := slices.BinarySearch(s.index.paths, name); isTracked {
			entries[name] = s.index.files[index].IndexEntry
		}
	}
	return entries, nil
}

// adoptIndexFile makes l current after a write of the index that l already reflects.
// Git replaces the index by a rename, so equal metadata is conclusive even within one clock tick.
func (l *indexListing) adoptIndexFile(r *gitops.Repo) {
	l.metadata = statPath(r.GetIndexPath())
	l.time = l.metadata.changeTime + 1
}

// applyStep returns the listing after step, the only change to the index since l was current, which is much
// faster than reading the index again. It returns nil if git may have changed entries other than the step's.
func (l *indexListing) applyStep(r *gitops.Repo, step Step) *indexListing {
	if step.Parent != l.head {
		return nil
	}
	next := &indexListing{head: step.Commit, namesByDirectory: map[string][]string{".": nil}}
	next.files = make([]gitops.TrackedFile, 0, len(l.files)+len(step.Files))
	next.stagedPaths = subtractNames(l.stagedPaths, step.ListPaths())
	remaining := l.files
	for _, f := range slices.SortedFunc(slices.Values(step.Files), func(a, b FileChange) int { return cmp.Compare(a.Path, b.Path) }) {
		name := string(f.Path)
		index, isTracked := slices.BinarySearchFunc(remaining, name, func(file gitops.TrackedFile, name string) int { return cmp.Compare(file.Path, name) })
		if f.OffBranch || isTracked && remaining[index].Unmerged || !isTracked && l.hasDirectoryConflict(name) {
			return nil
		}
		next.files, remaining = append(next.files, remaining[:index]...), remaining[index:]
		if isTracked {
			remaining = remaining[1:]
		}
		if f.IndexAfter.IsPresent() {
			next.files = append(next.files, gitops.TrackedFile{Path: name, IndexEntry: f.IndexAfter})
		}
		if f.IndexAfter.Entry != f.To {
			next.stagedPaths = append(next.stagedPaths, name)
		}
	}
	next.files = append(next.files, remaining...)
	next.buildPathLookups()
	next.adoptIndexFile(r)
	return next
}

// hasDirectoryConflict reports whether name is a tracked directory, or has a tracked file as a parent.
func (l *indexListing) hasDirectoryConflict(name string) bool {
	for directory := range iterateParentDirectories(name) {
		if _, isFile := slices.BinarySearch(l.paths, directory); isFile {
			return true
		}
	}
	return len(l.namesByDirectory[name]) > 0
}

// buildPathLookups derives paths and namesByDirectory from files.
func (l *indexListing) buildPathLookups() {
	l.paths = make([]string, len(l.files))
	for i := range l.files {
		l.paths[i] = l.files[i].Path
		l.addName(l.paths[i])
	}
}

// addName adds name, and each of its parents that is new, to namesByDirectory.
func (l *indexListing) addName(name string) {
	directory, base := ".", name
	if offset := strings.LastIndexByte(name, '/'); offset >= 0 {
		directory, base = name[:offset], name[offset+1:]
	}
	names, isKnown := l.namesByDirectory[directory]
	if l.namesByDirectory[directory] = append(names, base); !isKnown {
		l.addName(directory)
	}
}

// listTrackedDirectories lists each directory that contains a tracked file. It reuses
// the listings of previous, which may be nil, for the directories that have not changed.
func (s *workTreeScan) listTrackedDirectories(r *gitops.Repo, previous *workTreeScan) {
	paths := slices.Sorted(maps.Keys(s.index.namesByDirectory))
	s.listings = make(map[string]*scanEntry, len(paths))
	var changed []*scanEntry
	for i, metadata := range statPaths(r, paths) {
		if previous != nil {
			if listing := previous.listings[paths[i]]; listing != nil && !metadata.mayDifferFrom(listing.metadata, previous.time) {
				s.listings[paths[i]] = listing
				continue
			}
		}
		s.listings[paths[i]] = &scanEntry{path: paths[i]}
		changed = append(changed, s.listings[paths[i]])
	}
	gitops.RunInParallel(changed, func(directory *scanEntry) { directory.listEntries(r, maxScannedEntries[coverageCommitted]) })
}

// readStatus returns the status of the work tree, as Repo.ReadStatus would. uncertainPaths are the tracked files that may be modified.
func (s *workTreeScan) readStatus(r *gitops.Repo, uncertainPaths []string) (gitops.Status, error) {
	var untracked []string
	for directory, listing := range s.listings {
		if !listing.isListed && listing.metadata.exists { // unreadable, or replaced by a file or symlink
			return r.ReadStatus(true)
		}
		for _, name := range listing.listUntrackedNames(s.index.namesByDirectory[directory]) {
			if name := path.Join(directory, name); isInsideWorkTree(name) {
				untracked = append(untracked, name)
			}
		}
	}
	status, err := readPartialStatus(r, untracked, uncertainPaths)
	status.Changed = append(status.Changed, s.index.stagedPaths...)
	return status, err
}

// listUntrackedNames returns the entries of the directory e that are not in trackedNames. It reuses the result for equal arguments.
func (e *scanEntry) listUntrackedNames(trackedNames []string) []string {
	if e.trackedNames == nil || !slices.Equal(e.trackedNames, trackedNames) {
		e.trackedNames, e.untrackedNames = trackedNames, subtractNames(e.names, trackedNames)
	}
	return e.untrackedNames
}

// readPartialStatus returns the status of at least the paths in untracked and tracked.
func readPartialStatus(r *gitops.Repo, untracked, tracked []string) (status gitops.Status, err error) {
	ignored, err := r.MatchIgnoreRules(untracked)
	paths := append(subtractNames(untracked, ignored), tracked...)
	if len(paths) > maxStatusPathCount {
		return r.ReadStatus(true)
	}
	if err == nil && len(paths) > 0 {
		status, err = r.ReadStatus(true, paths...)
	}
	status.Ignored = append(status.Ignored, ignored...)
	return status, err
}

// isExpectedType reports whether the file has the type and executable bit of its index entry.
func (f trackedFile) isExpectedType() bool {
	return f.isFile() && f.newFile(f.ID).toTreeEntry() == f.Entry && !f.Unmerged && !f.IntentToAdd
}

// readNewPathStatus returns the status of paths that a call created. Only directories need git status, which reads the index.
func readNewPathStatus(r *gitops.Repo, paths []string) (gitops.Status, error) {
	if slices.ContainsFunc(paths, func(name string) bool { return !statPath(r.GetAbsolutePath(name)).isFile() }) {
		return readPartialStatus(r, paths, nil)
	}
	ignored, err := r.MatchIgnoreRules(paths)
	return gitops.Status{Untracked: subtractNames(paths, ignored), Ignored: ignored}, err
}
