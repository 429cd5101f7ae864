// Package subprocess runs user programs (commands, hooks, MCP servers) so that they cannot
// block this process: no controlling terminal, a timeout, bounded output and no orphan processes.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"
)

const (
	// MaxOutputBytes is the output size above which Run kills the program.
	MaxOutputBytes = 64 << 20

	retainedBytesPerEnd = 64 << 10

	// pipeCloseTimeout is how long a background process may keep the output pipe open after its parent exits.
	pipeCloseTimeout = 200 * time.Millisecond
)

// ErrTimeout is wrapped by Run's error when the program was killed at the timeout.
var ErrTimeout = errors.New("timed out")

// BuildShellArgv returns the argv that runs command in bash, whose syntax models use, or in sh if bash is missing.
func BuildShellArgv(command string) []string {
	return []string{findShell(), "-c", command}
}

// StartIsolated starts cmd in a new session without a controlling terminal. The caller must call KillProcessGroup.
func StartIsolated(cmd *exec.Cmd) error {
	detachProcess(cmd)
	setParentDeathSignal(cmd.SysProcAttr)
	cmd.WaitDelay = pipeCloseTimeout
	return startProcessGroup(cmd)
}

// StartInBackground starts a program that may outlive this process, such as a browser. It returns an error if cmd fails within one second.
func StartInBackground(cmd *exec.Cmd) error {
	detachProcess(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exitResult := make(chan error, 1)
	go func() { exitResult <- cmd.Wait() }()
	select {
	case err := <-exitResult:
		return err
	case <-time.After(time.Second):
		return nil
	}
}

// StartWatchdog runs argv in directory a second after this process dies, however it does, unless cancel was called.
func StartWatchdog(directory string, argv ...string) (cancel func(), err error) {
	shellArgv := append(BuildShellArgv(`read -r _ || { sleep 1; exec "$0" "$@"; }`), argv...)
	cmd := exec.Command(shellArgv[0], shellArgv[1:]...)
	cmd.Dir = directory
	detachProcess(cmd)
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	return func() {
		_, _ = pipe.Write([]byte("\n")) // fails only if the watchdog has already ended
		_ = cmd.Wait()
	}, nil
}

// Run waits for cmd to exit, kills its remaining process group, and returns the head and
// tail of its combined output. A non-zero exit status is returned as an *exec.ExitError.
// If cmd.Stdout is set, it also receives the whole combined output as it arrives.
func Run(ctx context.Context, cmd *exec.Cmd, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w after %s", ErrTimeout, timeout)) }).Stop()
	output := &OutputBuffer{onLimitExceeded: func() { cancel(fmt.Errorf("stopped after %d MB of output", MaxOutputBytes>>20)) }}
	var combined io.Writer = output
	if cmd.Stdout != nil {
		combined = io.MultiWriter(output, cmd.Stdout)
	}
	cmd.Stdout, cmd.Stderr = combined, combined
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if err := StartIsolated(cmd); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { KillProcessGroup(cmd) })()
	err := cmd.Wait()
	KillProcessGroup(cmd)
	switch {
	case errors.Is(err, exec.ErrWaitDelay):
		err = nil
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return output.String(), err
}

// OutputBuffer is a writer that retains only the head and tail of its input.
type OutputBuffer struct {
	mu              sync.Mutex
	head, tail      []byte
	totalBytes      int
	onLimitExceeded func()
}

func (o *OutputBuffer) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.totalBytes += len(p)
	headByteCount := min(len(p), retainedBytesPerEnd-len(o.head))
	o.head = append(o.head, p[:headByteCount]...)
	o.tail = append(o.tail, p[headByteCount:]...)
	if len(o.tail) > 2*retainedBytesPerEnd {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-retainedBytesPerEnd:]...)
	}
	if o.totalBytes > MaxOutputBytes && o.onLimitExceeded != nil {
		o.onLimitExceeded()
	}
	return len(p), nil
}

func (o *OutputBuffer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.totalBytes == len(o.head)+len(o.tail) {
		return string(o.head) + string(o.tail)
	}
	return string(o.head) + "\n[... output left out ...]\n" + string(o.tail)
}
