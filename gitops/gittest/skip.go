package gittest

import (
	"os"
	"os/exec"
	"testing"
)

// RequireTool calls SkipOutsideCI if the executable name is not on PATH.
func RequireTool(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		SkipOutsideCI(t, name+" is not installed")
	}
}

// SkipOutsideCI skips the test with reason. If the environment variable CI is set,
// it fails the test instead, so that a missing prerequisite cannot reduce coverage unnoticed.
func SkipOutsideCI(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot skip because CI is set: %s", reason)
	}
	t.Skip(reason)
}
