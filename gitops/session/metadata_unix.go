//go:build unix

package session

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

func statPath(absolutePath string) fileMetadata { return statAt(unix.AT_FDCWD, absolutePath) }

// statEntries sets results[i] to the metadata of the entry of directory that is named paths[i][nameOffset:].
func statEntries(directory string, paths []string, nameOffset int, results []fileMetadata) {
	descriptor, err := -1, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		descriptor, err = unix.Open(directory, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) // os.Open makes five more system calls
	}
	if err != nil {
		return
	}
	defer unix.Close(descriptor)
	for i, name := range paths {
		results[i] = statAt(descriptor, name[nameOffset:])
	}
}

func statAt(descriptor int, name string) fileMetadata {
	var stat unix.Stat_t
	var err error = unix.EINTR
	for err == unix.EINTR {
		err = unix.Fstatat(descriptor, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return fileMetadata{}
	}
	mode := fs.FileMode(stat.Mode).Perm()
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	return fileMetadata{stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano(), stat.Ino, mode, true}
}
