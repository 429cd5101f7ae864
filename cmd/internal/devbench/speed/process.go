//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"miniclaude/gitops/subprocess"
	"miniclaude/tools/textedit"
)

// runCommand runs an untimed command and returns its stdout.
func runCommand(directory, stdin string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = directory, strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, &stderr)
	}
	return string(stdout), nil
}

// measurement is the result of one timed process.
type measurement struct {
	startTime time.Time
	elapsed   time.Duration
	timedOut  bool
	output    string
	err       error
}

// measureCommand times a command without a terminal. If poll is not nil, it is called every 2 ms.
func (b benchmark) measureCommand(directory string, poll func(pid int), argv ...string) measurement {
	outputFile, err := os.Create(filepath.Join(b.workDirectory, "last-output"))
	if err != nil {
		return measurement{err: err}
	}
	defer outputFile.Close()
	ctx, cancel := context.WithTimeout(context.Background(), b.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = directory, outputFile, outputFile
	t := measurement{startTime: time.Now()}
	if t.err = subprocess.StartIsolated(cmd); t.err != nil {
		return t
	}
	pollingDone := make(chan struct{})
	go func() {
		defer close(pollingDone)
		for ; poll != nil && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			poll(cmd.Process.Pid)
		}
	}()
	err = cmd.Wait()
	t.elapsed, t.timedOut = time.Since(t.startTime), ctx.Err() != nil
	cancel()
	<-pollingDone
	subprocess.KillProcessGroup(cmd)
	text, _ := os.ReadFile(outputFile.Name())
	if t.output = string(text); err != nil {
		t.err = fmt.Errorf("%w: %s", err, textedit.TruncateMiddle(t.output, 600))
	}
	return t
}

// sumResidentKiB returns the resident memory of process pid and its descendants.
// A child whose command line equals parentCommand has forked but not yet called exec, and is skipped.
func sumResidentKiB(pid, parentCommand string) (total int) {
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	if string(command) == parentCommand {
		return 0
	}
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, resident, _ := strings.Cut(string(status), "VmRSS:")
	_, _ = fmt.Sscan(resident, &total) // a process that has exited counts as 0
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for childPID := range strings.FieldsSeq(string(children)) {
			total += sumResidentKiB(childPID, string(command))
		}
	}
	return total
}
