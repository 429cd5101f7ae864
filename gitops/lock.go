package gitops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// lockTimeout is the maximum wait for the work tree lock or git's index.lock.
const lockTimeout = 2 * time.Second

// orphanTimeout is the maximum wait for a git write command that has outlived a killed process.
const orphanTimeout = 20 * time.Second

// ErrWorkTreeLocked indicates that another process has locked this work tree.
var ErrWorkTreeLocked = errors.New("another git mc is changing this work tree: wait for its turn to end, or use a second work tree (git worktree add)")

// GetStatePath returns the path of the Mini-claude state file name in this work tree's git directory.
func (r *Repo) GetStatePath(name string) string { return filepath.Join(r.GitDir, "miniclaude", name) }

// LockWorkTree acquires the exclusive work tree lock, waiting up to lockTimeout for another git mc
// and up to orphanTimeout for the git write commands of a killed one.
func (r *Repo) LockWorkTree() error { return r.LockWorkTreeWhile(func() bool { return true }) }

// LockWorkTreeWhile is LockWorkTree, but stops waiting for another git mc when shouldWait returns false.
func (r *Repo) LockWorkTreeWhile(shouldWait func() bool) error {
	if err := os.MkdirAll(r.GetStatePath(""), 0o777); err != nil {
		return err
	}
	ownerLock, err := acquireFileLock(r.GetStatePath("owner"), lockTimeout, shouldWait)
	if err != nil {
		return err
	}
	lock, err := acquireFileLock(r.GetStatePath("lock"), orphanTimeout, func() bool { return true })
	if err != nil {
		releaseFileLock(ownerLock)
		if errors.Is(err, ErrWorkTreeLocked) {
			return fmt.Errorf("a git process of an interrupted git mc still holds %s after %v, so nothing was changed: wait for it to exit and try again", r.GetStatePath("lock"), orphanTimeout)
		}
		return err
	}
	r.ownerLock, r.lock = ownerLock, lock
	return nil
}

// HoldsWorkTreeLock reports whether r has acquired the work tree lock.
func (r *Repo) HoldsWorkTreeLock() bool { return r.lock != nil }

// UnlockWorkTree releases the work tree lock.
func (r *Repo) UnlockWorkTree() {
	if r.lock != nil {
		releaseFileLock(r.lock)
		releaseFileLock(r.ownerLock)
		r.ownerLock, r.lock = nil, nil
	}
}

// acquireFileLock returns ErrWorkTreeLocked after timeout, or once shouldWait returns false.
func acquireFileLock(path string, timeout time.Duration, shouldWait func() bool) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return nil, err
	}
	waitUntil(func() bool { err = lockFile(file); return !errors.Is(err, ErrWorkTreeLocked) || !shouldWait() }, timeout)
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func releaseFileLock(file *os.File) {
	unlockFile(file)
	file.Close()
}

// waitUntil polls condition every 10 ms. It returns false after timeout.
func waitUntil(condition func() bool, timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// WaitForIndexUnlock waits up to lockTimeout for another git process, often an editor's, to release index.lock.
func (r *Repo) WaitForIndexUnlock() error {
	lockPath := filepath.Join(r.GitDir, "index.lock")
	if waitUntil(func() bool { _, err := os.Lstat(lockPath); return err != nil }, lockTimeout) {
		return nil
	}
	return fmt.Errorf("another git process has locked the index: wait for it to exit, or delete %s if none is running", lockPath)
}
