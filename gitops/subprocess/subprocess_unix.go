//go:build unix

package subprocess

import (
	"os/exec"
	"syscall"
)

func detachProcess(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
}

// startProcessGroup starts cmd, whose new session is also a process group.
func startProcessGroup(cmd *exec.Cmd) error { return cmd.Start() }

func findShell() string {
	if shell, err := exec.LookPath("bash"); err == nil {
		return shell
	}
	return "sh"
}

// KillProcessGroup kills cmd, which StartIsolated started, and its process group.
func KillProcessGroup(cmd *exec.Cmd) {
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if the group no longer exists
}
