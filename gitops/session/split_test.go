package session

import (
	"strings"
	"testing"
)

// dumpBranchHistory returns the subjects and patches that git push --all would send.
func (f *repositoryFixture) dumpBranchHistory() string {
	return f.runGit("log", "--branches", "--patch", "--format=%s")
}

func TestStepCommitsOnlyOverlappedUserHunks(t *testing.T) {
	t.Parallel()
	// Each version is the three words of the file "a", which is "x y z" in HEAD.
	for name, c := range map[string]struct{ staged, before, after, snapshot, committed, stagedAfter, stagedAfterLand string }{
		"unstaged":        {"x y z", "draft y z", "draft y agent", "", "x y agent", "x y agent", "x y agent"},
		"staged":          {"draft y z", "draft draft z", "draft draft agent", "", "x y agent", "draft y agent", "draft y agent"},
		"only staged":     {"draft y z", "x y z", "x y agent", "", "x y agent", "draft y agent", "draft y agent"},
		"partial overlap": {"x y z", "draft y mine", "draft agent agent", "x y mine", "x agent agent", "x agent agent", "x agent agent"},
		"staged overlap":  {"draft y mine", "draft y mine", "draft y agent", "x y mine", "x y agent", "draft y agent", "draft y agent"},
		"reverted hunk":   {"x y z", "draft y mine", "draft y z", "x y mine", "x y z", "x y z", "x y z"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expand := func(version string) string {
				words := strings.Fields(version)
				return buildContent(words[0], words[1], words[2])
			}
			f := newRepositoryFixture(t, defaultFiles)
			f.writeFile("a", expand(c.staged))
			f.runGit("add", "a")
			f.writeFile("a", expand(c.before))
			start := f.describeState()
			f.runEditStep("a", expand(c.after))
			end := f.describeState()

			assertNotContains(t, f.dumpBranchHistory(), "draft")
			assertEqual(t, f.runGit("show", "HEAD:a")+"\n", expand(c.committed))
			assertEqual(t, f.runGit("show", ":a")+"\n", expand(c.stagedAfter))
			assertEqual(t, strings.Contains(f.dumpBranchHistory(), SnapshotSubject), c.snapshot != "")
			if c.snapshot != "" {
				assertEqual(t, f.runGit("show", "HEAD^:a")+"\n", expand(c.snapshot))
			}

			f.runGit("gc", "-q", "--prune=now")
			f.undoSteps(Selection{})
			f.assertState(start)
			_, err := f.findActiveSession().RedoSteps(1)
			requireNoError(t, err)
			f.assertState(end)

			requireNoError(t, f.newLandAction("")())
			assertNotContains(t, f.dumpBranchHistory(), "draft")
			assertEqual(t, f.runGit("show", ":a")+"\n", expand(c.stagedAfterLand))
			assertEqual(t, f.readFile("a"), expand(c.after))

			_, err = f.findActiveSession().RevertSteps(Selection{})
			requireNoError(t, err)
			assertEqual(t, f.runGit("show", "HEAD:a")+"\n", defaultFiles["a"])
			assertEqual(t, f.readFile("a"), expand(c.before))
		})
	}
}

func TestCommandThatStagesUserHunksDoesNotCommitThem(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", buildContent("draft", "y", "z"))
	f.assertUndoRedoRoundTrip(func() {
		f.runCommandStep(func() { f.writeFile("a", buildContent("draft", "y", "agent")); f.runGit("add", "a") })
		assertNotContains(t, f.dumpBranchHistory(), "draft")
	})
}

func TestRevertDoesNotCommitDeletedUntrackedFile(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("notes", "draft\n")
	f.runCommandStep(func() { f.removePath("notes"); f.writeFile("b", "agent\n") })
	requireNoError(t, f.newLandAction("")())
	_, err := f.findActiveSession().RevertSteps(Selection{})
	requireNoError(t, err)
	assertNotContains(t, f.dumpBranchHistory(), "draft")
	assertEqual(t, f.runGit("status", "--porcelain")+f.readFile("notes"), "?? notesdraft\n")
}

func TestLandAfterRebaseSquashesStepsAndDropsSnapshots(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", buildContent("draft", "y", "z"))
	f.writeFile("notes", buildContent("untracked", "y", "z"))
	f.runEditStep("a", buildContent("draft", "y", "agent"))
	f.runCommandStep(func() { f.removePath("notes"); f.writeFile("b", "agent\n") })
	f.advanceMain(map[string]string{"a": buildContent("x", "theirs", "z")})
	f.runGit("rebase", "-q", "--autostash", "main")

	landing, landed, err := f.tryLand("")
	requireNoError(t, err)
	assertEqual(t, len(landing.OverlappingPaths), 0)
	assertEqual(t, f.runGit("log", "--format=%s"), "Landed\nMove on\nStart")
	assertNotContains(t, f.dumpBranchHistory(), "draft")
	assertNotContains(t, f.dumpBranchHistory(), "untracked")
	assertEqual(t, f.runGit("status", "--porcelain")+f.readFile("a"), " M a"+buildContent("draft", "theirs", "agent"))

	f.runGit("reflog", "expire", "--expire=all", "--all")
	f.runGit("gc", "-q", "--prune=now")
	assertContains(t, f.runGit("show", f.findActiveSession().PreservedFiles[0].Blob.String()), "untracked")
	origin, err := TraceLine(f.Repo, "a", 9)
	requireNoError(t, err)
	assertEqual(t, origin.Landed, landed.Commits[0])
	assertEqual(t, origin.Note.Tool, "write_file")
}

func TestLandKeepsRewordedStepAsUserCommit(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("a", "agent\n")
	f.runGit("commit", "-q", "--amend", "-m", "Reworded"+formatTrailer(f.session.ID, f.session.Top))
	f.runEditStep("b", "agent\n")
	requireNoError(t, f.newLandAction("")())
	assertEqual(t, f.runGit("log", "--format=%s"), "Landed\nReworded\nStart")
}

func TestLandRejectsMergeOfSnapshot(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("notes", "draft\n")
	beforeRebase := f.runCommandStep(func() { f.removePath("notes"); f.writeFile("b", "agent\n") }).Commit
	f.advanceMain(map[string]string{"new": "theirs\n"})
	f.runGit("rebase", "-q", "main")
	f.runGit("merge", "-q", "--no-edit", beforeRebase) // as git pull does if the branch was pushed
	f.assertRejected("a snapshot of uncommitted work", f.newLandAction(""))

	f.runGit("rebase", "-q", "--autostash", "main")
	requireNoError(t, f.newLandAction("")())
	assertNotContains(t, f.dumpBranchHistory(), "draft")
}
