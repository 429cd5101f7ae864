package gitops

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// newWriteCommand returns a git command that modifies the repository, with hooks disabled.
// It survives Ctrl-C and the exit of this process, so it leaves no stale git lock files.
func (r *Repo) newWriteCommand(args ...string) *exec.Cmd {
	cmd := r.NewCommand(context.Background(), append([]string{"-c", "core.hooksPath=" + os.DevNull}, args...)...)
	detachProcess(cmd, r.lock)
	return cmd
}

// runWriteCommand passes input through a file, because a pipe would be truncated if this process were killed.
func (r *Repo) runWriteCommand(input string, args ...string) error {
	file, err := r.createTempFile()
	if err != nil {
		return err
	}
	defer closeAndRemoveFile(file)
	if _, err := file.WriteAt([]byte(input), 0); err != nil {
		return err
	}
	cmd := r.newWriteCommand(args...)
	cmd.Stdin = file
	_, err = CaptureOutput(cmd)
	return err
}

// createTempFile creates a temporary file and unlinks it immediately where the OS allows.
func (r *Repo) createTempFile() (*os.File, error) {
	file, err := os.CreateTemp(r.GitDir, "tmp_miniclaude")
	if err == nil {
		_ = os.Remove(file.Name()) // fails on Windows, where closeAndRemoveFile deletes it
	}
	return file, err
}

func closeAndRemoveFile(file *os.File) {
	file.Close()
	os.Remove(file.Name())
}

// ReapplySparseCheckout removes unmodified files outside the sparse-checkout patterns. On failure they remain, so errors are ignored.
func (r *Repo) ReapplySparseCheckout() {
	if _, err := os.Stat(filepath.Join(r.GitDir, "info", "sparse-checkout")); err == nil {
		_ = r.runWriteCommand("", "sparse-checkout", "reapply")
	}
}
