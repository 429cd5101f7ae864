package sandbox

import (
	"os"
	"os/exec"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// RunIfSupervisor does nothing on macOS, where sandbox-exec applies the restrictions.
func RunIfSupervisor() {}

// CheckSupport returns an error if this system cannot sandbox commands.
func CheckSupport() error {
	_, err := os.Stat(sandboxExec)
	return err
}

// NewCommand returns a command that runs argv in a sandbox restricted by policy.
func NewCommand(policy Policy, argv []string) (*exec.Cmd, error) {
	return exec.Command(sandboxExec, buildSeatbeltArguments(policy.resolvePaths(), argv)...), nil
}
