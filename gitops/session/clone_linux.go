package session

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile creates destination as a copy-on-write clone of source, with mode 0600. It fails on a file system without reflinks.
func cloneFile(source *os.File, destination string) error {
	clone, err := os.OpenFile(destination, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlFileClone(int(clone.Fd()), int(source.Fd())), clone.Close())
}
