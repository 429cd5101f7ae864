package session

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/sync/errgroup"

	"miniclaude/gitops"
)

// maxTotalBackupBytes limits the excluded files that are backed up before a command. The smallest come first.
const maxTotalBackupBytes = 500 << 20

// workTreeScan is the metadata of the work tree before a call. It is not journaled: recovery uses git status instead.
type workTreeScan struct {
	treeScan
	time            int64 // the file system's time before the scan
	index           *indexListing
	trackedFiles    []gitops.TrackedFile  // of index at the time of the scan; a step replaces index
	trackedMetadata []fileMetadata        // of trackedFiles
	isIdentical     []bool                // for each of trackedFiles, whether its content is its blob
	listings        map[string]*scanEntry // of the directories that contain tracked files
}

// trackedFile is a tracked file with its metadata before a call.
type trackedFile struct {
	*gitops.TrackedFile
	*fileMetadata
}

// captureWholeTree captures the whole work tree, for a call that may change any path.
func (c *stateCapture) captureWholeTree() (err error) {
	scan := &workTreeScan{}
	c.WholeTree, c.IsExact, c.scan = true, true, scan
	if scan.time, err = readFileSystemTime(c.repo); err != nil {
		return err
	}
	var cache *preimageCache
	var reads errgroup.Group
	reads.Go(func() error { cache = loadPreimageCache(c.repo, scan.time); return nil })
	var previousIndex *indexListing
	if c.previousScan != nil {
		previousIndex = c.previousScan.index
	}
	scan.index, err = loadIndexListing(c.repo, previousIndex, c.Head.Commit, scan.time)
	if err := cmp.Or(reads.Wait(), err); err != nil {
		return err
	}
	reads.Go(func() error { scan.listTrackedDirectories(c.repo, c.previousScan); return nil })
	scan.trackedFiles, scan.trackedMetadata = scan.index.files, statPaths(c.repo, scan.index.paths)
	uncertainPaths := c.compareWithIndex(cache)
	_ = reads.Wait() // nothing in it fails
	status, err := scan.readStatus(c.repo, uncertainPaths)
	if err != nil {
		return err
	}
	isRejected := func(name string) bool { return !isInsideWorkTree(name) } // git lists .GIT but rejects it in trees
	status.Untracked, status.Ignored = slices.DeleteFunc(status.Untracked, isRejected), slices.DeleteFunc(status.Ignored, isRejected)
	excluded := classifyStatus(status, c.isExcludedByMetadata)
	modified := map[string]bool{}
	for _, name := range slices.Concat(status.Changed, status.Untracked) {
		modified[strings.TrimSuffix(name, "/")] = true
	}
	unmodified := c.selectUnmodifiedFiles(modified, excluded)
	for _, name := range slices.Sorted(maps.Keys(excluded)) {
		if isDirectory(c.repo.GetAbsolutePath(name)) {
			c.ExcludedPaths = append(c.ExcludedPaths, Path(name+"/"))
		} else {
			c.ExcludedPaths = append(c.ExcludedPaths, Path(name))
		}
		// A tracked file that the user replaced with such a directory is still captured, as deleted.
		if !c.index[name].IsPresent() || !isDirectory(c.repo.GetAbsolutePath(name)) {
			delete(modified, name)
		}
	}
	reads.Go(func() error {
		scan.treeScan = scanTree(c.repo, []scanEntry{{path: "."}}, excluded, scan.listings)
		return nil
	})
	err = c.captureUnmodifiedFiles(cache, unmodified)
	if err := cmp.Or(reads.Wait(), err); err != nil {
		return err
	}
	for _, directory := range scan.directories[1:] {
		if directory.coverage <= coverageBackedUp {
			c.Directories = append(c.Directories, Path(directory.path))
		}
	}
	if err := cmp.Or(c.captureExcludedFiles(cache), cache.saveIndexes()); err != nil {
		return err
	}
	for name := range modified {
		if err := c.captureFile(name); err != nil {
			return err
		}
	}
	return c.captureRemainingNamedPaths()
}

func (c *stateCapture) isExcludedByMetadata(name string) bool {
	return c.repo.GetMetadataExclusionReason(name) != ""
}

// selectUnmodifiedFiles returns the tracked files that git status does not report and that may differ from their blob. It records
// non-default permissions, and adds assume-unchanged and skip-worktree files to modified, and submodules to excluded.
func (c *stateCapture) selectUnmodifiedFiles(modified map[string]bool, excluded map[string]coverage) []trackedFile {
	const maxSparseFileCount = 2000 // above this, the files outside a sparse checkout are not journaled
	c.index = map[string]gitops.IndexEntry{}
	var unmodified []trackedFile
	index := c.scan.index.files
	for i := range index {
		switch file := (trackedFile{&index[i], &c.scan.trackedMetadata[i]}); {
		case file.Mode == filemode.Submodule:
			excluded[file.Path] = coverageNested
		case file.AssumeUnchanged || file.SkipWorktree && (file.exists || len(index) < maxSparseFileCount) || modified[file.Path]:
			modified[file.Path], c.index[file.Path] = true, file.IndexEntry
		case file.isFile():
			if file.newFile(file.ID) != newFileFromEntry(file.Entry, file.ID) {
				c.Perms = append(c.Perms, capturedFile{Path: Path(file.Path), File: File{Perm: file.mode.Perm()}})
			}
			if !c.scan.isIdentical[i] {
				unmodified = append(unmodified, file)
			}
		}
	}
	return unmodified
}

// compareWithIndex sets c.scan.isIdentical, and returns the tracked paths that only git can classify as modified or not.
// It reads the files that neither the previous scan nor the cache has in their present version.
func (c *stateCapture) compareWithIndex(cache *preimageCache) (uncertainPaths []string) {
	files := c.scan.index.files
	c.scan.isIdentical = make([]bool, len(files))
	var unknown []int
	previousIndex := 0
	for i := range files {
		file := trackedFile{&files[i], &c.scan.trackedMetadata[i]}
		if file.Mode == filemode.Submodule || file.SkipWorktree || file.AssumeUnchanged {
			continue
		}
		if !file.isExpectedType() {
			uncertainPaths = append(uncertainPaths, file.Path)
		}
		if previousIndex, c.scan.isIdentical[i] = c.previousScan.findIdenticalFile(file, previousIndex); c.scan.isIdentical[i] || !file.isFile() {
			continue
		}
		fingerprint := computeFingerprint(file.Path, *file.fileMetadata, file.ID)
		_, isConverted := cache.storedCopies[fingerprint]
		if c.scan.isIdentical[i] = cache.isIdentical(fingerprint); !c.scan.isIdentical[i] && !isConverted {
			unknown = append(unknown, i)
		}
	}
	isVerbatim := c.findVerbatimFiles(unknown)
	gitops.RunInParallel(unknown, func(i int) {
		if isVerbatim[files[i].Path] {
			c.scan.isIdentical[i] = true
		} else if !c.repo.HasLargeLFSObject(files[i].ID, c.scan.trackedMetadata[i].size) {
			current, err := readFile(c.repo, files[i].Path, io.Discard)
			c.scan.isIdentical[i] = err == nil && current.Blob == files[i].ID
		}
	})
	newIdenticalCount := 0
	for _, i := range unknown {
		if c.scan.isIdentical[i] {
			newIdenticalCount++
		} else {
			uncertainPaths = append(uncertainPaths, files[i].Path)
		}
	}
	// Storing the fingerprints of all files costs more than reading a few files again in the next process.
	const minNewFileCount = 20
	if newIdenticalCount >= minNewFileCount || newIdenticalCount > 0 && c.previousScan == nil {
		for i, metadata := range c.scan.trackedMetadata {
			if c.scan.isIdentical[i] && metadata.changeTime < c.scan.time {
				cache.identical = append(cache.identical, computeFingerprint(files[i].Path, metadata, files[i].ID))
			}
		}
	}
	return uncertainPaths
}

// findIdenticalFile reports whether file equalled its blob in s, which may be nil, and is unchanged
// since. It searches the sorted index of s from startIndex, and returns the index at which it stopped.
func (s *workTreeScan) findIdenticalFile(file trackedFile, startIndex int) (index int, isIdentical bool) {
	if s == nil {
		return 0, false
	}
	files := s.trackedFiles
	for index = startIndex; index < len(files) && files[index].Path < file.Path; {
		index++
	}
	return index, index < len(files) && s.isIdentical[index] && files[index] == *file.TrackedFile && !file.mayDifferFrom(s.trackedMetadata[index], s.time)
}

// findVerbatimFiles returns the paths, among the index entries at indexes, that equal their blob according to git's metadata.
// It returns nil if reading the files is faster, or if git cannot tell.
func (c *stateCapture) findVerbatimFiles(indexes []int) map[string]bool {
	const minFileCount, minTotalBytes = 1000, 16 << 20
	var files []gitops.TrackedFile
	var sizes []int64
	var totalBytes int64
	for _, i := range indexes {
		if file := (trackedFile{&c.scan.index.files[i], &c.scan.trackedMetadata[i]}); file.isExpectedType() {
			files, sizes, totalBytes = append(files, *file.TrackedFile), append(sizes, file.size), totalBytes+file.size
		}
	}
	if len(files) < minFileCount && totalBytes < minTotalBytes {
		return nil
	}
	isVerbatim, err := c.repo.ListVerbatimPaths(files, sizes)
	if err != nil || statPath(c.repo.GetIndexPath()) != c.scan.index.metadata {
		return nil
	}
	return isVerbatim
}

// captureUnmodifiedFiles copies files, which are unmodified but differ from their blob, as under filters and line-ending conversion.
func (c *stateCapture) captureUnmodifiedFiles(cache *preimageCache, files []trackedFile) error {
	type copyResult struct {
		trackedFile
		file    File
		isInLFS bool
		err     error
	}
	var results []*copyResult
	for _, file := range files {
		results = append(results, &copyResult{trackedFile: file})
	}
	gitops.RunInParallel(results, func(r *copyResult) {
		if r.isInLFS = c.repo.HasLargeLFSObject(r.ID, r.size); !r.isInLFS {
			r.file, r.err = cache.saveCopy(r.Path, *r.fileMetadata, computeFingerprint(r.Path, *r.fileMetadata, r.ID))
		}
	})
	for _, r := range results {
		switch {
		case errors.Is(r.err, fs.ErrPermission):
			c.ExcludedPaths = append(c.ExcludedPaths, Path(r.Path))
		case r.err != nil:
			return r.err
		case r.isInLFS:
			c.LFSPaths = append(c.LFSPaths, Path(r.Path))
		default:
			c.Files = append(c.Files, capturedFile{Path: Path(r.Path), File: r.file, Index: r.IndexEntry, Unmodified: true, IsCopied: r.file.HasContent()})
		}
	}
	return nil
}

// captureExcludedFiles copies the ignored and credentials files that fit in the size limits.
func (c *stateCapture) captureExcludedFiles(cache *preimageCache) error {
	type copyResult struct {
		scanEntry
		file File
		err  error
	}
	var results []*copyResult
	remainingBytes := int64(maxTotalBackupBytes)
	for _, file := range slices.SortedStableFunc(slices.Values(c.scan.files), func(a, b scanEntry) int { return cmp.Compare(a.metadata.size, b.metadata.size) }) {
		if size := file.metadata.size; file.coverage == coverageBackedUp && size <= min(gitops.MaxBackupFileSize, remainingBytes) {
			remainingBytes, results = remainingBytes-size, append(results, &copyResult{scanEntry: file})
		}
	}
	gitops.RunInParallel(results, func(r *copyResult) {
		r.file, r.err = cache.saveCopy(r.path, r.metadata, computeFingerprint(r.path, r.metadata, gitops.ID{}))
	})
	for _, r := range results {
		if r.err == nil {
			c.Backups = append(c.Backups, capturedFile{Path: Path(r.path), File: r.file, IsCopied: r.file.HasContent()})
		} else if !errors.Is(r.err, fs.ErrPermission) {
			return r.err
		}
	}
	return nil
}

// captureRemainingNamedPaths backs up a file tool's ignored paths that the scan omitted, such as one in a dependency directory.
func (c *stateCapture) captureRemainingNamedPaths() error {
	var remaining []string
	for _, name := range c.NamedPaths {
		if !slices.ContainsFunc(c.Backups, func(file capturedFile) bool { return file.Path == name }) {
			remaining = append(remaining, string(name))
		}
	}
	ignored, err := c.repo.ListIgnoredPaths(remaining)
	for _, name := range ignored {
		err = cmp.Or(err, c.captureExcludedFile(name))
	}
	return err
}
