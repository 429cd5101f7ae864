package session

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

var defaultFiles = map[string]string{"a": buildContent("x", "y", "z"), "b": "b\n", "dir/c": "c\n", ".gitignore": "*.log\nbuild/\n"}

func skipUnlessUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("requires Unix permissions, symlinks and file names")
	}
}

// runForToolAndCommand runs test for a file tool and for a command, which capture the pre-call state differently.
func runForToolAndCommand(t *testing.T, name string, test func(f *repositoryFixture, change func(run func(), paths ...string) CheckpointResult)) {
	for _, callKind := range []string{"tool", "command"} {
		t.Run(name+"/"+callKind, func(t *testing.T) {
			t.Parallel()
			f := newRepositoryFixture(t, defaultFiles)
			test(f, func(run func(), paths ...string) CheckpointResult {
				if callKind == "command" {
					paths = nil
				}
				outcome, err := f.tryStep(newToolCall(paths...), run)
				requireNoError(t, err)
				return outcome
			})
		})
	}
}

func TestUndoRestoresUserChangesInEveryState(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	userContent := buildContent("mine", "y", "z")
	for name, prepare := range map[string]func(*repositoryFixture){
		"clean":    func(*repositoryFixture) {},
		"unstaged": func(f *repositoryFixture) { f.writeFile("a", userContent) },
		"staged":   func(f *repositoryFixture) { f.writeFile("a", userContent); f.runGit("add", "a") },
		"both": func(f *repositoryFixture) {
			f.writeFile("a", "staged\n")
			f.runGit("add", "a")
			f.writeFile("a", userContent)
		},
		"staged only": func(f *repositoryFixture) {
			f.writeFile("a", userContent)
			f.runGit("add", "a")
			f.writeFile("a", defaultFiles["a"])
		},
		"deleted":            func(f *repositoryFixture) { f.removePath("a") },
		"deletion staged":    func(f *repositoryFixture) { f.runGit("rm", "-q", "a") },
		"removed from index": func(f *repositoryFixture) { f.runGit("rm", "-q", "--cached", "a") },
		"untracked": func(f *repositoryFixture) {
			f.runGit("rm", "-q", "a")
			f.runGit("commit", "-qm", "rm", "a")
			f.writeFile("a", userContent)
		},
		"intent to add": func(f *repositoryFixture) {
			f.runGit("rm", "-q", "a")
			f.runGit("commit", "-qm", "rm", "a")
			f.writeFile("a", userContent)
			f.runGit("add", "-N", "a")
		},
		"empty file staged": func(f *repositoryFixture) { f.writeFile("a", ""); f.runGit("add", "a") },
		"assume-unchanged": func(f *repositoryFixture) {
			f.runGit("update-index", "--assume-unchanged", "a")
			f.writeFile("a", userContent)
		},
		"skip-worktree": func(f *repositoryFixture) {
			f.runGit("update-index", "--skip-worktree", "a")
			f.writeFile("a", userContent)
		},
		"private permissions": func(f *repositoryFixture) { requireNoError(f.t, os.Chmod(f.GetAbsolutePath("a"), 0o600)) },
		"executable":          func(f *repositoryFixture) { requireNoError(f.t, os.Chmod(f.GetAbsolutePath("a"), 0o750)) },
		"fileMode off": func(f *repositoryFixture) {
			f.runGit("config", "core.fileMode", "false")
			requireNoError(f.t, os.Chmod(f.GetAbsolutePath("a"), 0o755))
		},
		"binary": func(f *repositoryFixture) { f.writeFile("a", "\x00\xff\r\n") },
		"link": func(f *repositoryFixture) {
			f.removePath("a")
			requireNoError(f.t, os.Symlink("b", f.GetAbsolutePath("a")))
		},
		"autocrlf, clean": func(f *repositoryFixture) { f.runGit("config", "core.autocrlf", "true") },
		"autocrlf, mixed ends": func(f *repositoryFixture) {
			f.runGit("config", "core.autocrlf", "true")
			f.writeFile("a", "1\r\n2\n3\r\n")
		},
	} {
		runForToolAndCommand(t, name, func(f *repositoryFixture, change func(func(), ...string) CheckpointResult) {
			f.writeFile("b", "other staged work\n")
			f.runGit("add", "b")
			prepare(f)
			f.assertUndoRedoRoundTrip(func() {
				change(func() { f.removePath("a"); f.writeFile("a", "agent\n") }, "a")
				assertEqual(f.t, f.runGit("status", "--porcelain"), "M  b")
				assertEqual(f.t, f.runGit("diff-tree", "--no-commit-id", "--name-only", "HEAD"), "a")
			})
		})
	}
}

func TestUndoOfEveryKindOfChange(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	type kind struct {
		paths []string
		run   func(*repositoryFixture)
	}
	names := []string{"with space", "-dash", "*", "[a]", ":(top)x", "深/é", "new\nline", `"quoted`, `back\slash`}
	if runtime.GOOS == "linux" {
		names = append(names, "latin\xe9")
	}
	for name, k := range map[string]kind{
		"odd names": {names, func(f *repositoryFixture) {
			for _, name := range names {
				f.writeFile(name, name)
			}
		}},
		"new directories":      {[]string{"x/y/z"}, func(f *repositoryFixture) { f.writeFile("x/y/z", "z") }},
		"into empty directory": {[]string{"empty/z"}, func(f *repositoryFixture) { f.writeFile("empty/z", "z") }},
		"delete directory":     {[]string{"dir"}, func(f *repositoryFixture) { f.removePath("dir") }},
		"move":                 {[]string{"a", "x/a"}, func(f *repositoryFixture) { f.writeFile("x/a", f.readFile("a")); f.removePath("a") }},
		"file to directory":    {[]string{"a", "a/in"}, func(f *repositoryFixture) { f.removePath("a"); f.writeFile("a/in", "in") }},
		"directory to file":    {[]string{"dir"}, func(f *repositoryFixture) { f.removePath("dir"); f.writeFile("dir", "file") }},
		"executable":           {[]string{"a"}, func(f *repositoryFixture) { requireNoError(f.t, os.Chmod(f.GetAbsolutePath("a"), 0o755)) }},
		"permissions only":     {[]string{"a"}, func(f *repositoryFixture) { requireNoError(f.t, os.Chmod(f.GetAbsolutePath("a"), 0o600)) }},
		"directory to link": {[]string{"dir"}, func(f *repositoryFixture) {
			f.removePath("dir")
			requireNoError(f.t, os.Symlink(f.t.TempDir(), f.GetAbsolutePath("dir")))
		}},
		"in user's directory": {[]string{"b/new"}, func(f *repositoryFixture) { f.writeFile("b/new", "new") }},
	} {
		runForToolAndCommand(t, name, func(f *repositoryFixture, change func(func(), ...string) CheckpointResult) {
			requireNoError(f.t, os.Mkdir(f.GetAbsolutePath("empty"), 0o755))
			f.removePath("b")
			f.writeFile("b/mine", "the user replaced b with a directory")
			f.assertUndoRedoRoundTrip(func() {
				change(func() { k.run(f) }, k.paths...)
				for line := range strings.Lines(f.runGit("status", "--porcelain")) {
					assertContains(f.t, line, " b")
				}
			})
		})
	}
}

func TestAStepIsOneCommitOnAWorkingBranch(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	main := f.runGit("rev-parse", "main")
	f.writeFile(".git/hooks/reference-transaction", "#!/bin/sh\nexit 1\n")
	requireNoError(t, os.Chmod(f.GetAbsolutePath(".git/hooks/reference-transaction"), 0o755))
	f.runGit("config", "commit.gpgSign", "true")

	assertEqual(t, f.runEditStep("b", "b\n").Commit, "")
	assertEqual(t, f.runGit("branch", "--format=%(refname:short)"), "main")
	assertEqual(t, f.runGit("log", "--all", "--format=%s"), "Start")

	f.writeFile("a", "mine\n")
	outcome := f.runEditStep("a", "agent\n")
	assertContains(t, outcome.Diff, "-mine\n+agent\n")
	assertContains(t, outcome.Notices[0], "snapshot")
	assertEqual(t, f.runGit("log", "--format=%s", "mc/fix-the-parser"), "miniclaude: write_file a\nminiclaude: snapshot a\nStart")
	assertEqual(t, f.runGit("rev-parse", "main"), main)
	assertEqual(t, f.runGit("diff-files", "--name-only", "a"), "")
	assertContains(t, f.runGit("notes", "--ref=miniclaude", "show", "HEAD"), `"prompt": "Fix the parser"`)
}

func TestUndoMergesLaterEditsOrFails(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("a", buildContent("x", "agent", "z"))
	f.writeFile("a", buildContent("x", "agent, amended", "z"))
	f.assertRejected("overlaps", f.newUndoAction(Selection{}))

	f.writeFile("a", buildContent("staged", "agent", "z"))
	f.runGit("add", "a")
	f.writeFile("a", buildContent("staged", "agent", "later"))
	before := f.describeState()
	assertEqual(t, f.undoSteps(Selection{DryRun: true}).Files[0], FileResult{Path: "a", Merged: true})
	f.assertState(before)
	f.undoSteps(Selection{})
	assertEqual(t, f.readFile("a"), buildContent("staged", "y", "later"))
	assertEqual(t, f.runGit("show", ":a")+"\n", buildContent("staged", "y", "z"))
}

func TestUndoDoesNotOverwriteBlockingPaths(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runCommandStep(func() { f.removePath("a"); f.removePath("dir") })
	f.writeFile("a/ignored.log", "precious")
	f.assertRejected("a/ignored.log blocks the path", f.newUndoAction(Selection{}))
	f.removePath("a")
	f.writeFile("dir", "precious")
	f.assertRejected("dir blocks the path", f.newUndoAction(Selection{}))
	f.runGit("add", "dir")
	f.removePath("dir")
	f.assertRejected("staged file dir", f.newUndoAction(Selection{}))
}

func TestUndoNeverRemovesUserCommit(t *testing.T) {
	t.Parallel()
	for expectedMessage, act := range map[string]func(*repositoryFixture){
		"followed by your own commit": func(f *repositoryFixture) { f.writeFile("b", "user\n"); f.commitFiles("miniclaude: write_file b", "b") },
		"amended": func(f *repositoryFixture) {
			f.writeFile("b", "user\n")
			f.runGit("commit", "-qa", "--amend", "--no-edit")
		},
		"rebased":            func(f *repositoryFixture) { f.runGit("rebase", "-q", "--force-rebase", "main") },
		"pushed to origin/x": func(f *repositoryFixture) { f.runGit("update-ref", "refs/remotes/origin/x", "HEAD") },
		"landed on main":     func(f *repositoryFixture) { requireNoError(f.t, f.newLandAction("")()) },
	} {
		t.Run(expectedMessage, func(t *testing.T) {
			t.Parallel()
			f := newRepositoryFixture(t, defaultFiles)
			f.runEditStep("a", buildContent("x", "agent", "z"))
			act(f)
			f.runGit("gc", "-q", "--prune=now")
			f.assertRejected(expectedMessage, f.newUndoAction(Selection{}))
			f.assertRejected("--revert", f.newUndoAction(Selection{All: true}))

			f.writeFile("a", buildContent("x", "agent", "later"))
			before := f.runGit("rev-parse", "HEAD")
			_, err := f.findActiveSession().RevertSteps(Selection{})
			requireNoError(t, err)
			assertEqual(t, f.runGit("rev-parse", "HEAD^"), before)
			assertEqual(t, f.runGit("show", "HEAD:a")+"\n", defaultFiles["a"])
			assertEqual(t, f.readFile("a"), buildContent("x", "y", "later"))
			_, err = f.findActiveSession().RevertSteps(Selection{})
			assertEqual(t, err, ErrNothingToUndo)
		})
	}
}

func TestUndoByCountAndTurn(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("a", "1")
	afterFirstTurn := f.describeState()
	turn := f.beginTurn()
	for _, name := range []string{"x", "y"} {
		_, err := turn.RunCheckpointed(newToolCall(name), func() { f.writeFile(name, name) })
		requireNoError(t, err)
	}
	requireNoError(t, turn.EndTurn())
	f.assertRejected("only 3 of the 4", f.newUndoAction(Selection{Count: 4}))
	undone := f.undoSteps(Selection{Turn: true})
	f.assertState(afterFirstTurn)

	f.runEditStep("b", "a later step")
	f.assertRejected("no undone step", func() error { _, err := f.findActiveSession().RedoSteps(1); return err })
	f.runGit("reflog", "expire", "--expire=now", "--all")
	f.runGit("gc", "-q", "--prune=now")
	assertEqual(t, f.runGit("show", undone.Steps[0].Commit.FormatShort()+":y"), "y")
}

func TestUndoSkipsStepsRemovedByReset(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	start := f.describeState()
	f.runEditStep("a", "1")
	f.writeFile("b", "mine")
	f.runEditStep("b", "agent")
	f.runGit("reset", "-q", "--hard", "HEAD~2")
	assertContains(t, f.undoSteps(Selection{}).Notices[0], f.ComputeBlobID([]byte("mine")).FormatShort())
	f.assertState(start)
}

func TestUndoReturnsToAdvancedStartBranch(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "mine")
	f.runEditStep("a", "agent")
	f.runGit("switch", "-q", "main")
	f.assertRejected("git mc resume", f.newUndoAction(Selection{}))
	f.writeFile("b", "moved on")
	f.commitFiles("Move on", "b")
	requireNoError(t, f.findActiveSession().ResumeSession())
	f.undoSteps(Selection{})
	assertEqual(t, f.runGit("branch"), "* main")
	assertEqual(t, f.readFile("a")+f.readFile("b"), "minemoved on")
}

func TestSessionSurvivesBranchRenameAndDeletion(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	start := f.describeState()
	f.runEditStep("a", "1")
	f.runGit("branch", "-m", "renamed")
	f.runEditStep("a", "2")
	f.runGit("switch", "-q", "main")
	f.runGit("branch", "-D", "renamed")
	f.runGit("reflog", "expire", "--expire=now", "--all")
	f.runGit("gc", "-q", "--prune=now")

	f.runGit("switch", "-q", "-c", "develop")
	f.runGit("merge", "-q", "--ff-only", f.session.Tip.String())
	if s, _ := FindCurrent(f.Repo); s != nil {
		t.Fatal("a branch that merged the steps was misidentified as the working branch")
	}
	f.runGit("switch", "-q", "main")
	f.runGit("branch", "-D", "develop")

	requireNoError(t, f.findActiveSession().ResumeSession())
	assertEqual(t, f.runGit("branch", "--show-current")+f.readFile("a"), "renamed2")
	f.undoSteps(Selection{All: true})
	f.assertState(start)
}

func TestStashAndRestoreAttempts(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "mine")
	f.writeFile("untracked", "mine too")
	start := f.describeState()
	turn := f.beginTurn()
	step := func(change Change, path, text string) {
		_, err := turn.RunCheckpointed(change, func() { f.writeFile(path, text) })
		requireNoError(t, err)
	}
	step(newToolCall("a"), "a", "first")
	step(newToolCall(), "a", "first, formatted")
	step(newToolCall(), "generated", "by a command")
	step(newToolCall("x/new"), "x/new", "new")

	first, err := turn.StashAttempt()
	requireNoError(t, err)
	assertEqual(t, f.readFile("a")+", "+f.readFile("generated"), "mine, by a command")
	assertEqual(t, hasPath(f.Repo, "x"), false)
	step(newToolCall("b"), "b", "second")
	_, err = turn.StashAttempt()
	requireNoError(t, err)
	requireNoError(t, turn.RestoreAttempt(first))
	assertEqual(t, f.readFile("a")+", "+f.readFile("x/new")+", "+f.readFile("b"), "first, formatted, new, b\n")

	requireNoError(t, turn.UndoSteps())
	requireNoError(t, turn.EndTurn())
	f.assertState(start)
}

func TestACommandIsUndoneInOldFilesOfALargeTree(t *testing.T) {
	t.Parallel()
	old := []string{"old/edited", "old/opened", "old/private", "gone/a", "gone/b"}
	files := map[string]string{}
	for i := range 2000 {
		files[fmt.Sprintf("new/%d/%d", i%7, i)] = "new\n"
	}
	for _, name := range old {
		files[name] = name + "\n"
	}
	f := newRepositoryFixture(t, files)
	for _, name := range old {
		requireNoError(t, os.Chtimes(f.GetAbsolutePath(name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	requireNoError(t, os.Chmod(f.GetAbsolutePath("old/opened"), 0o600))
	f.assertUndoRedoRoundTrip(func() {
		outcome := f.runCommandStep(func() {
			f.writeFile("old/edited", "other\n")
			f.removePath("gone")
			requireNoError(t, errors.Join(os.Chmod(f.GetAbsolutePath("old/opened"), 0o644), os.Chmod(f.GetAbsolutePath("old/private"), 0o600), os.Chmod(f.GetAbsolutePath("new/3/3"), 0o600)))
		})
		assertEqual(t, strings.Join(outcome.Paths, " "), "gone/a gone/b new/3/3 old/edited old/opened old/private")
	})
}
