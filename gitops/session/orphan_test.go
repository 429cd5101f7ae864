//go:build unix

package session

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

func TestRecoveryWaitsForOrphanedGitProcess(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	start := f.describeState()
	f.interruptTurn(newToolCall(), func() { f.removePath("b") })

	inheritedLock, err := os.Open(f.GetStatePath("lock"))
	requireNoError(t, err)
	requireNoError(t, syscall.Flock(int(inheritedLock.Fd()), syscall.LOCK_EX))
	time.AfterFunc(2500*time.Millisecond, func() { inheritedLock.Close() }) // after the timeout for a running git mc

	f.undoSteps(Selection{})
	f.assertState(start)
}

func TestFindActiveForUpdateFailsWhileFirstStepIsPending(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runCommandStep(func() {
		f.removePath("b")
		_, err := FindActiveForUpdate(gittest.OpenRepo(t, f.Root))
		assertEqual(t, errors.Is(err, gitops.ErrWorkTreeLocked), true)
	})
}
