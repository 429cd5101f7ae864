package ui

import (
	"io"
	"os"
	"os/exec"
	"time"
)

// RunAndCapture is RunForeground, and also writes the output of cmd, which is a pipe, to capture.
func (t *Terminal) RunAndCapture(cmd *exec.Cmd, capture io.Writer) error {
	t.stopListening()
	output := io.MultiWriter(os.Stdout, capture)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdin, output, output, time.Second
	return cmd.Run()
}
