package session

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"miniclaude/gitops"
)

// fileMetadata detects changes without reading a file, including those that git status ignores,
// such as permissions and line endings. The zero value is a missing file.
type fileMetadata struct {
	size, modTime, changeTime int64
	inode                     uint64
	mode                      fs.FileMode // the permissions, and one of ModeDir, ModeSymlink and ModeIrregular
	exists                    bool
}

// isFile reports whether the path is a regular file or a symlink.
func (m fileMetadata) isFile() bool { return m.exists && m.mode.Type()&^fs.ModeSymlink == 0 }

// mayDifferFrom reports whether the content may have changed since previous was read. Timestamps are coarse,
// so equal metadata is conclusive only if it is older than scanTime, the file system's time before that read.
func (m fileMetadata) mayDifferFrom(previous fileMetadata, scanTime int64) bool {
	return m != previous || m.changeTime >= scanTime
}

// readFileSystemTime returns the timestamp that a file written now would get.
func readFileSystemTime(r *gitops.Repo) (int64, error) {
	err := os.WriteFile(r.GetStatePath("clock"), []byte{'\n'}, 0o600)
	return statPath(r.GetStatePath("clock")).changeTime, err
}

// statPaths returns the metadata of each path. It opens a directory once for consecutive
// paths in it, which avoids most of the kernel's path resolution.
func statPaths(r *gitops.Repo, paths []string) []fileMetadata {
	const batchSize = 256
	results := make([]fileMetadata, len(paths))
	var offsets []int
	for offset := 0; offset < len(paths); offset += batchSize {
		offsets = append(offsets, offset)
	}
	gitops.RunInParallel(offsets, func(index int) {
		for end := min(index+batchSize, len(paths)); index < end; {
			parent, _ := path.Split(paths[index])
			start := index
			for index < end && strings.HasPrefix(paths[index], parent) && !strings.Contains(paths[index][len(parent):], "/") {
				index++
			}
			statEntries(r.GetAbsolutePath(parent), paths[start:index], len(parent), results[start:index])
		}
	})
	return results
}
