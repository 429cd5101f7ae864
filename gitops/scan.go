package gitops

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// maxScannedFiles bounds the cost of ScanFiles in a huge directory, such as a home directory.
const maxScannedFiles = 200_000

// FileScan is the size and modification time of each file, by path relative to the root.
type FileScan map[string][2]int64

// ScanFiles records the files under Root, ignored ones included. It skips hidden directories,
// dependencies and caches, and stops after maxScannedFiles.
func (r *Repo) ScanFiles() FileScan {
	scan := FileScan{}
	r.scanDirectory("", scan)
	return scan
}

func (r *Repo) scanDirectory(directory string, scan FileScan) {
	entries, _ := os.ReadDir(r.GetAbsolutePath(directory)) // an unreadable directory is omitted
	isCacheMarker := func(entry fs.DirEntry) bool { return entry.Name() == "CACHEDIR.TAG" || entry.Name() == "pyvenv.cfg" }
	if directory != "" && slices.ContainsFunc(entries, isCacheMarker) {
		return
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case len(scan) >= maxScannedFiles:
			return
		case !entry.IsDir():
			if info, err := entry.Info(); err == nil {
				scan[path.Join(directory, name)] = [2]int64{info.Size(), info.ModTime().UnixNano()}
			}
		case !strings.HasPrefix(name, ".") && name != "node_modules" && name != "__pycache__":
			r.scanDirectory(path.Join(directory, name), scan)
		}
	}
}

// ListChanges returns, sorted, the paths that were created, written or removed between s and later.
func (s FileScan) ListChanges(later FileScan) []string {
	changed := map[string]bool{}
	for _, scan := range []FileScan{s, later} {
		for name := range scan {
			if s[name] != later[name] {
				changed[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}
