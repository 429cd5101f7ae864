package session

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"miniclaude/gitops/gittest"
)

const (
	tmpfsSize           = 2 << 20
	mountFailedExitCode = 77
)

var tmpfsMountPoint = flag.String("tmpfs-mount-point", "", "internal: run as TestFullDisk's subprocess and mount a tmpfs on this directory")

// TestFullDisk re-executes the test binary in a private mount namespace, so that its
// tmpfs is invisible to other processes and is unmounted when the subprocess exits.
func TestFullDisk(t *testing.T) {
	if *tmpfsMountPoint != "" {
		if err := syscall.Mount("tmpfs", *tmpfsMountPoint, "tmpfs", 0, fmt.Sprint("size=", tmpfsSize)); err != nil {
			fmt.Printf("mount tmpfs on %s: %v\n", *tmpfsMountPoint, err)
			os.Exit(mountFailedExitCode)
		}
		assertRecoveryFromFullDisk(t, *tmpfsMountPoint)
		return
	}
	t.Parallel()
	subprocess := exec.Command(os.Args[0], "-test.run=^TestFullDisk$", "-test.v", "-test.timeout=9m", "-tmpfs-mount-point="+t.TempDir())
	// With Unshareflags, unlike Cloneflags, os/exec also disables mount propagation.
	subprocess.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 { // a user namespace grants the CAP_SYS_ADMIN that mount requires
		subprocess.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		subprocess.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		subprocess.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := subprocess.CombinedOutput()
	if state := subprocess.ProcessState; state == nil || state.ExitCode() == mountFailedExitCode {
		gittest.SkipOutsideCI(t, fmt.Sprintf("cannot mount a tmpfs in a private mount namespace: %v\n%s", err, output))
	}
	t.Logf("subprocess output:\n%s", output)
	requireNoError(t, err)
	assertContains(t, string(output), "--- PASS: TestFullDisk")
}

// assertRecoveryFromFullDisk retries each phase with one more free page on the file system
// at mountPoint until it succeeds, so that each of its allocations fails once.
func assertRecoveryFromFullDisk(t *testing.T, mountPoint string) {
	template := newRepositoryFixture(t, defaultFiles)
	template.writeFile("a", buildContent("only copy", "y", "z"))
	fillDisk := func(freeBytes int64) (freeDisk func()) {
		file, err := os.Create(filepath.Join(mountPoint, "filler"))
		requireNoError(t, err)
		defer file.Close()
		size, _ := file.Write(make([]byte, 2*tmpfsSize))
		requireNoError(t, file.Truncate(int64(size)-freeBytes))
		return func() { requireNoError(t, os.Remove(file.Name())) }
	}
	runStep := func(f *repositoryFixture) error {
		turn, err := f.session.BeginTurn("Fix", "tiny", "auto")
		if err != nil {
			return err
		}
		_, err = turn.RunCheckpointed(newToolCall(), func() { _ = os.WriteFile(f.GetAbsolutePath("a"), []byte(buildContent("only copy", "y", "agent")), 0) })
		return cmp.Or(err, turn.EndTurn())
	}
	for name, phase := range map[string]func(*repositoryFixture) error{
		"step": runStep,
		"undo": func(f *repositoryFixture) error { _, err := f.session.UndoSteps(Selection{}); return err },
		"land": func(f *repositoryFixture) error { _, _, err := landSession(f.session, ""); return err },
	} {
		for freeBytes, done := int64(0), false; !done; freeBytes += 4096 {
			f := template.copyRepository(t, filepath.Join(mountPoint, "work"))
			start := f.describeState()
			if name != "step" {
				requireNoError(t, runStep(f))
			}
			freeDisk := fillDisk(freeBytes)
			err := phase(f)
			t.Logf("%s with %d free bytes: %v", name, freeBytes, err)
			freeDisk()
			_, recoverErr := RecoverJournal(f.Repo)
			requireNoError(t, recoverErr)
			f.runGit("fsck", "--strict", "--no-dangling")
			if s, _ := FindActive(f.Repo); s != nil && s.LandedOn != "" {
				assertEqual(t, f.runGit("status", "--porcelain")+f.readFile("a"), " M a"+buildContent("only copy", "y", "agent"))
			} else {
				if s != nil && s.Depth > 0 {
					f.undoSteps(Selection{})
				}
				f.assertState(start)
			}
			done = err == nil
			if done && freeBytes == 0 {
				t.Fatalf("%s succeeded with 0 free bytes in %s, expected an error", name, mountPoint)
			}
			f.Close()
			requireNoError(t, os.RemoveAll(f.Root))
		}
	}
}
