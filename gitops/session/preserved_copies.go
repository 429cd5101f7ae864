package session

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
)

// A preserved directory contains copies of files, by path, that belong to no session.
const (
	preservedPrefix = "preserved-"
	generatedSuffix = "-generated" // of a directory whose files only commands wrote

	preservedRetentionDays = 30 // as for git's unreachable reflog entries
	maxGeneratedCopyBytes  = 200 << 20
)

// preservedCopies is the destination of one operation's copies.
type preservedCopies struct{ directory string }

func newPreservedCopies(r *gitops.Repo) preservedCopies {
	return preservedCopies{getBaselinePath(r, preservedPrefix+generateRandomID())}
}

func (p preservedCopies) getCopyPath(name Path, isGenerated bool) string {
	if isGenerated {
		p.directory += generatedSuffix
	}
	return filepath.Join(p.directory, filepath.FromSlash(string(name)))
}

func (p preservedCopies) saveCopy(name Path, version FileVersion, isGenerated bool) error {
	if err := os.MkdirAll(p.getCopyPath("", isGenerated), 0o700); err != nil {
		return err
	}
	return createFileVersion(p.getCopyPath(name, isGenerated), version)
}

// prunePreservedCopies deletes the directories older than preservedRetentionDays, and
// the oldest directories of generated files beyond maxGeneratedBytes, except the newest one.
func prunePreservedCopies(r *gitops.Repo, maxGeneratedBytes int64) {
	parent, prefix := filepath.Split(getBaselinePath(r, preservedPrefix))
	entries, _ := os.ReadDir(parent) // pruning is best effort
	var directories []fs.FileInfo
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			directories = append(directories, info)
		}
	}
	slices.SortFunc(directories, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var generatedBytes int64
	for _, info := range directories {
		directory := filepath.Join(parent, info.Name())
		shouldDelete := time.Since(info.ModTime()) > preservedRetentionDays*24*time.Hour
		if strings.HasSuffix(directory, generatedSuffix) {
			isNewest := generatedBytes == 0
			generatedBytes += measureDirectory(directory)
			shouldDelete = shouldDelete || !isNewest && generatedBytes > maxGeneratedBytes
		}
		if shouldDelete {
			os.RemoveAll(directory)
		}
	}
}

// measureDirectory returns the total size in bytes of directory and its entries.
func measureDirectory(directory string) (totalBytes int64) {
	_ = filepath.WalkDir(directory, func(absolutePath string, _ fs.DirEntry, _ error) error { // the callback returns no error
		totalBytes += statPath(absolutePath).size
		return nil
	})
	return totalBytes
}
