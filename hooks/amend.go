package hooks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// IsAmendingCommit reports whether this process runs under git commit --amend. Git does not
// pass that to the pre-commit hook, so it inspects the command lines of ancestor processes.
// On Windows it always returns false.
func IsAmendingCommit() bool {
	const maxDepth = 8 // a hook manager adds a few processes between git and this one
	pid := os.Getppid()
	for range maxDepth {
		parentPID, args := readProcessInfo(pid)
		if len(args) == 0 {
			break
		}
		if index := slices.Index(args, "commit"); index > 0 && filepath.Base(args[0]) == "git" {
			return hasAmendOption(args[index+1:])
		}
		pid = parentPID
	}
	return false
}

func hasAmendOption(options []string) bool {
	amend := false
	for _, option := range options {
		switch {
		case option == "--":
			return amend
		case option == "--no-amend":
			amend = false
		case len(option) >= len("--am") && strings.HasPrefix("--amend", option):
			amend = true
		}
	}
	return amend
}

// readProcessInfo returns the parent PID and argv of pid. args is empty if they are unavailable.
func readProcessInfo(pid int) (parentPID int, args []string) {
	switch runtime.GOOS {
	case "windows":
	case "linux":
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		_, rest, _ := strings.Cut(string(status), "\nPPid:")
		if _, err := fmt.Sscan(rest, &parentPID); err == nil {
			args = strings.Split(string(command), "\x00")
		}
	default:
		out, _ := exec.Command("ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
		if _, err := fmt.Sscan(string(out), &parentPID); err == nil {
			args = strings.Fields(string(out))[1:]
		}
	}
	return parentPID, args
}
