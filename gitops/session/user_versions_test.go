package session

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestEditsAfterKillStayOutOfRecoveredStep(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "before the call\n")
	f.writeFile("x.log", "before the call\n")
	f.interruptTurn(newToolCall(), func() { f.writeFile("b", "agent\n"); f.removePath("dir/c") })
	killTime := time.Now().Add(-time.Hour)
	for _, path := range []string{f.GetStatePath(callFile), f.GetAbsolutePath("b")} {
		requireNoError(t, os.Chtimes(path, killTime, killTime))
	}
	laterPaths := []string{"a", "new", "x.log"}
	for _, path := range laterPaths {
		f.writeFile(path, "later draft\n")
	}

	s := f.findActiveSession()
	assertNotContains(t, f.dumpAllObjects(), "later draft")
	assertEqual(t, f.runGit("show", s.PreservedFiles[0].Blob.String()), "before the call")
	assertEqual(t, strings.Join(f.undoSteps(Selection{}).Steps[0].ListPaths(), " "), "b dir/c")
	for _, path := range laterPaths {
		assertEqual(t, f.readFile(path), "later draft\n")
	}
}

func TestHeartbeatAdvancesWhileCallRuns(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runCommandStep(func() {
		initial := statPath(f.GetStatePath(callFile)).modTime
		for deadline := time.Now().Add(heartbeatTolerance); statPath(f.GetStatePath(callFile)).modTime == initial; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s was not renewed within %v", callFile, heartbeatTolerance)
			}
		}
	})
}

func TestStagedVersionReplacedByCommandIsPreserved(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"reset", "-q"}, {"add", "--all"}} {
		f := newRepositoryFixture(t, defaultFiles)
		f.writeFile("a", "only staged\n")
		f.writeFile("b", "also on disk\n")
		f.runGit("add", "a", "b")
		f.writeFile("a", "on disk\n")
		assertEqual(t, len(f.runCommandStep(func() {}).Notices), 0)
		assertEqual(t, len(f.runCommandStep(func() { f.runGit(args...) }).Notices), 1)
		f.runGit("gc", "-q", "--prune=now")
		assertEqual(t, f.runGit("show", f.session.PreservedFiles[0].Blob.String()), "only staged")
	}
}

func TestUndoPreservesLaterEditThatFilterHides(t *testing.T) {
	t.Parallel()
	f := repositoryVariant{objectFormat: "sha1", hasFilter: true}.createRepository(t, map[string]string{"notebook": "code\n"})
	f.runEditStep("notebook", "new code\n")
	f.writeFile("notebook", "new code\noutput of a long run\n")
	assertContains(t, strings.Join(f.undoSteps(Selection{}).Notices, ""), f.session.getBackupPath(unfilteredDirectory))
	assertEqual(t, f.readFile("notebook"), "code\noutput0\n")
	s := f.findActiveSession()
	assertContains(t, readAbsolutePath(t, s.FormatBlobLocation(s.PreservedFiles[0].Blob)), "output of a long run")
}
