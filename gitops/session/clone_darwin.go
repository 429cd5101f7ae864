package session

import (
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile creates destination as a copy-on-write clone of source, with mode 0600. It fails outside APFS.
func cloneFile(source *os.File, destination string) error {
	if err := unix.Fclonefileat(int(source.Fd()), unix.AT_FDCWD, destination, unix.CLONE_NOOWNERCOPY); err != nil {
		return err
	}
	if err := unix.Chflags(destination, 0); err != nil { // the clone of a locked file is immutable too
		return err
	}
	return os.Chmod(destination, 0o600)
}
