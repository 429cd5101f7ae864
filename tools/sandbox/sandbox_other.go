//go:build !linux && !darwin

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// RunIfSupervisor does nothing on this system.
func RunIfSupervisor() {}

// CheckSupport always returns an error, because this system has no sandbox.
func CheckSupport() error {
	return fmt.Errorf("there is no sandbox for %s", runtime.GOOS)
}

// NewCommand always returns an error on this system.
func NewCommand(Policy, []string) (*exec.Cmd, error) {
	return nil, CheckSupport()
}
