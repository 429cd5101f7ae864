package session

import (
	"os"
	"path/filepath"
)

func statPath(absolutePath string) fileMetadata {
	info, err := os.Lstat(absolutePath)
	if err != nil {
		return fileMetadata{}
	}
	modTime := info.ModTime().UnixNano()
	return fileMetadata{size: info.Size(), modTime: modTime, changeTime: modTime, mode: info.Mode(), exists: true}
}

func statEntries(directory string, paths []string, nameOffset int, results []fileMetadata) {
	for i, name := range paths {
		results[i] = statPath(filepath.Join(directory, name[nameOffset:]))
	}
}
