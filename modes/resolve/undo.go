package resolve

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// undoLogName is the state file, with its format version. It contains file content, so only its owner may read it.
const undoLogName = "resolve-1.gob"

// undoLog records the runs at one commit, oldest first. It is saved before each write to the work tree.
type undoLog struct {
	Head string
	Runs [][]*undoEntry
}

// undoEntry is the state of one file before a run.
type undoEntry struct {
	Path     string
	Stages   []string // as gitops.UnmergedFile.FormatRecords returns them
	Original []byte
	Hashes   [][sha256.Size]byte // of each version that the run may have written
}

func (e *undoEntry) getUnmergedFile() gitops.UnmergedFile {
	return gitops.ParseUnmergedFiles(e.Stages)[0]
}

// loadUndoLog returns the runs that belong to the present conflicts: a commit, an abort or a reset ends them.
func loadUndoLog(repo *gitops.Repo) (*undoLog, error) {
	data, err := os.ReadFile(repo.GetStatePath(undoLogName))
	if errors.Is(err, fs.ErrNotExist) {
		return &undoLog{}, nil
	}
	var log undoLog
	if err = cmp.Or(err, gob.NewDecoder(bytes.NewReader(data)).Decode(&log)); err != nil {
		return nil, fmt.Errorf("cannot read the undo record of git mc resolve: %w; delete %s to discard it", err, repo.GetStatePath(undoLogName))
	}
	if head, err := repo.ResolveRevision("HEAD"); err != nil || head.String() != log.Head {
		return &undoLog{}, err
	}
	conflicts, err := repo.ListRecordedConflicts()
	log.Runs = slices.DeleteFunc(log.Runs, func(run []*undoEntry) bool {
		return !slices.ContainsFunc(run, func(e *undoEntry) bool { return slices.Contains(conflicts, e.getUnmergedFile()) })
	})
	return &log, err
}

func (l *undoLog) saveToDisk(repo *gitops.Repo) error {
	path := repo.GetStatePath(undoLogName)
	if len(l.Runs) == 0 {
		return os.RemoveAll(path)
	}
	head, err := repo.ResolveRevision("HEAD")
	l.Head = head.String()
	var data bytes.Buffer
	if err := cmp.Or(err, gob.NewEncoder(&data).Encode(l)); err != nil {
		return err
	}
	return replaceFile(path, data.Bytes(), 0o600)
}

// replaceFile writes data to path atomically and durably.
func replaceFile(path string, data []byte, mode fs.FileMode) error {
	tempPath := filepath.Join(filepath.Dir(path), gitops.TempFileName)
	os.Remove(tempPath) // left by a killed process
	file, err := os.OpenFile(tempPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(tempPath)
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(tempPath, path)
}

// replaceWorkTreeFile is replaceFile for an existing file of the work tree, which keeps its permissions.
func replaceWorkTreeFile(repo *gitops.Repo, path string, data []byte) error {
	info, err := os.Lstat(repo.GetAbsolutePath(path))
	if err != nil {
		return err
	}
	return replaceFile(repo.GetAbsolutePath(path), data, info.Mode().Perm())
}

// ListRuns returns the paths that each run changed, newest first, for the runs that UndoRuns can reverse.
func ListRuns(repo *gitops.Repo) (runs [][]string, err error) {
	if !repo.IsRepository() {
		return nil, nil
	}
	log, err := loadUndoLog(repo)
	if err != nil {
		return nil, err
	}
	for _, run := range slices.Backward(log.Runs) {
		var paths []string
		for _, e := range run {
			paths = append(paths, e.Path)
		}
		runs = append(runs, paths)
	}
	return runs, nil
}

// UndoRuns restores the markers and index stages from before the last runCount runs, and returns the
// paths. It returns none if there is no run to undo, and changes nothing if a file was edited since.
func UndoRuns(repo *gitops.Repo, runCount int, isDryRun bool) (paths []string, err error) {
	if _, err := os.Lstat(repo.GetStatePath(undoLogName)); err != nil || !repo.IsRepository() {
		return nil, nil
	}
	if err := repo.LockWorkTree(); err != nil {
		return nil, err
	}
	defer repo.UnlockWorkTree()
	log, err := loadUndoLog(repo)
	if err != nil || len(log.Runs) == 0 {
		return nil, err
	}
	keptCount := max(len(log.Runs)-runCount, 0)
	entries, err := planUndo(repo, log.Runs[keptCount:])
	var files []gitops.UnmergedFile
	for _, e := range entries {
		paths, files = append(paths, e.Path), append(files, e.getUnmergedFile())
	}
	if err != nil || isDryRun {
		return paths, err
	}
	// The index comes first, so that an interrupted undo can be repeated.
	if err := repo.RestoreUnmergedFiles(files); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if err := replaceWorkTreeFile(repo, e.Path, e.Original); err != nil {
			return nil, err
		}
	}
	log.Runs = log.Runs[:keptCount]
	return paths, log.saveToDisk(repo)
}

// planUndo returns the earliest entry of each file in runs, or an error if restoring it would overwrite a later edit.
func planUndo(repo *gitops.Repo, runs [][]*undoEntry) (entries []*undoEntry, err error) {
	unstagedPaths, err := repo.ListUnstagedPaths()
	if err != nil {
		return nil, err
	}
	var editedPaths []string
	for _, run := range slices.Backward(runs) {
		for _, e := range run {
			content, readErr := readRegularFile(repo, e.Path)
			if later := slices.IndexFunc(entries, func(other *undoEntry) bool { return other.Path == e.Path }); later >= 0 {
				content, entries = entries[later].Original, slices.Delete(entries, later, later+1)
			}
			isExpected := bytes.Equal(content, e.Original) || slices.Contains(e.Hashes, sha256.Sum256(content))
			if entries = append(entries, e); readErr != nil || !isExpected || slices.Contains(unstagedPaths, e.Path) {
				editedPaths = append(editedPaths, gitops.FormatRelativePath(repo.Prefix, e.Path))
			}
		}
	}
	if editedPaths != nil {
		return nil, fmt.Errorf("%s changed after git mc resolve, so nothing was undone: reverse that change, or discard it and restore the markers with git checkout --merge PATH",
			strings.Join(slices.Compact(editedPaths), ", "))
	}
	return entries, nil
}
