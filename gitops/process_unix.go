//go:build unix

package gitops

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// detachProcess makes cmd run in a new session and inherit the file descriptor of lock.
func detachProcess(cmd *exec.Cmd, lock *os.File) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if lock != nil {
		cmd.ExtraFiles = []*os.File{lock}
	}
}

func lockFile(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrWorkTreeLocked
	}
	return err
}

// unlockFile also releases the lock for any daemon that inherited it from a git write command.
func unlockFile(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }
