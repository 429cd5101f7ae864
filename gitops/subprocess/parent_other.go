//go:build !linux

package subprocess

import "syscall"

// setParentDeathSignal does nothing: only Linux supports a parent-death signal.
func setParentDeathSignal(*syscall.SysProcAttr) {}
