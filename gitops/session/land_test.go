package session

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
)

func (f *repositoryFixture) installHook(name, script string) {
	f.writeFile(".git/hooks/"+name, "#!/bin/sh\n"+script+"\n")
	requireNoError(f.t, os.Chmod(f.GetAbsolutePath(".git/hooks/"+name), 0o755))
}

// advanceMain commits to main from another work tree.
func (f *repositoryFixture) advanceMain(files map[string]string, move ...string) {
	other := f.addWorkTree("other")
	for path, text := range files {
		other.writeFile(path, text)
	}
	if move != nil {
		other.runGit(append([]string{"mv"}, move...)...)
	}
	other.runGit("add", "--all")
	other.runGit("commit", "-qm", "Move on")
	f.runGit("worktree", "remove", other.Root)
	f.runGit("branch", "-M", "other", "main")
}

func TestLandPreservesUncommittedChanges(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", buildContent("staged", "y", "z"))
	f.writeFile("b", "unrelated\n")
	f.runGit("add", "a", "b")
	f.writeFile("a", buildContent("staged", "unstaged", "z"))
	f.runEditStep("a", buildContent("staged", "unstaged", "agent"))
	f.runEditStep("new", "new\n")
	f.advanceMain(map[string]string{"theirs": "theirs\n"}, "dir/c", "c")

	landing, landed, err := f.tryLand("")
	requireNoError(t, err)
	assertEqual(t, len(landing.OverlappingPaths)+len(landed.Notices), 0)
	assertEqual(t, f.runGit("log", "--format=%s %an"), "Landed Test\nMove on Test\nStart Test")
	assertEqual(t, f.runGit("branch"), "* main")
	assertEqual(t, f.runGit("status", "--porcelain"), "MM a\nM  b")
	assertEqual(t, f.runGit("show", "HEAD:a")+"\n", buildContent("x", "y", "agent"))
	assertEqual(t, f.runGit("show", ":a")+"\n", buildContent("staged", "y", "agent"))
	assertEqual(t, f.readFile("a"), buildContent("staged", "unstaged", "agent"))
	assertEqual(t, hasPath(f.Repo, "dir"), false)
	_, err = RemoveSession(f.Repo, f.session.ID, false)
	requireNoError(t, err)
	assertEqual(t, f.runGit("for-each-ref", "--format=%(refname)"), "refs/heads/main")
}

func TestLandDoesNotSquashUserCommits(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("a", "1")
	f.runEditStep("a", "2")
	f.writeFile("b", "by user")
	f.runGit("commit", "-qam", "By user", "--author=Other <other@example.com>")
	f.runEditStep("dir/c", "3")
	requireNoError(t, f.newLandAction("topic")())
	assertEqual(t, f.runGit("log", "--format=%s %an", "--name-only", "main..topic"), "Landed Test\n\ndir/c\nBy user Other\n\nb\nLanded Test\n\na")

	f.runEditStep("a", "the next turn starts a new branch")
	f.undoSteps(Selection{All: true})
	assertEqual(t, f.runGit("branch"), "  main\n* topic")
}

func TestLandReportsOverlappingPaths(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", buildContent("mine", "y", "z"))
	f.runEditStep("a", buildContent("agent", "y", "z"))
	landing, landed, err := f.tryLand("")
	requireNoError(t, err)
	assertEqual(t, strings.Join(landing.OverlappingPaths, " "), "a")
	f.runGit("gc", "-q", "--prune=now")
	notice := landed.Notices[0]
	assertEqual(t, f.runGit("show", notice[len(notice)-10:])+"\n", buildContent("mine", "y", "z"))
	_, err = RemoveSession(f.Repo, f.session.ID, false)
	assertErrorContains(t, err, "only copy of your work in a")
}

func TestLandAfterRebasePreservesOverwrittenVersions(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "staged only")
	f.runGit("add", "a")
	f.writeFile("a", buildContent("x", "y", "mine"))
	f.runEditStep("a", buildContent("x", "y", "agent"))
	f.advanceMain(map[string]string{"new": "theirs"})
	f.runGit("rebase", "-q", "--autostash", "main")
	landing, _, err := f.tryLand("")
	requireNoError(t, err)
	assertEqual(t, strings.Join(landing.OverlappingPaths, " "), "a")
	assertEqual(t, f.runGit("log", "--format=%s"), "Landed\nMove on\nStart")
	assertEqual(t, f.runGit("show", f.findActiveSession().PreservedFiles[1].Blob.String()), "staged only")
}

func TestRejectedLandChangesNothing(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("a", buildContent("x", "agent", "z"))
	f.assertRejected("exists already", f.newLandAction(f.session.Branch))
	f.assertRejected("not a valid branch name", f.newLandAction("--force"))

	f.installHook("pre-commit", "exit 1")
	f.assertRejected("a hook refused", f.newLandAction(""))
	f.installHook("pre-commit", "git add --all")
	f.writeFile("b", "my work in progress")
	f.assertRejected("a hook staged b", f.newLandAction(""))
	f.removePath(".git/hooks/pre-commit")

	f.advanceMain(map[string]string{"a": buildContent("x", "theirs", "z"), "new": "theirs"})
	f.assertRejected("conflicts in a", f.newLandAction(""))

	// Resolve the conflict as the error message suggests.
	_, _ = f.RunGit("merge", "main")
	f.assertRejected("merge is in progress", f.newLandAction(""))
	f.writeFile("a", buildContent("x", "both", "z"))
	f.runGit("add", "a")
	f.runGit("commit", "-q", "--no-edit")
	requireNoError(t, f.newLandAction("")())
	assertEqual(t, f.runGit("log", "--format=%s"), "Landed\nMove on\nStart")
	assertEqual(t, f.runGit("status", "--porcelain")+f.readFile("a"), " M b"+buildContent("x", "both", "z"))
}

func TestLandOverwritesNoIgnoredFile(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("a", "agent")
	f.writeFile("x.log", "precious")
	f.advanceMain(map[string]string{".gitignore": "", "x.log": "theirs"})
	f.assertRejected("x.log", f.newLandAction(""))
}

func TestLandRunsHooksAndSignsCommits(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	f := newRepositoryFixture(t, defaultFiles)
	key := f.GetAbsolutePath(".git/key")
	gittest.RequireTool(t, "ssh-keygen")
	requireNoError(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	f.runEditStep("b", "agent")
	f.runGit("commit", "-q", "--allow-empty", "-m", "By user")
	f.runEditStep("a", "agent")
	for _, setting := range [][2]string{{"gpg.format", "ssh"}, {"user.signingKey", key}, {"commit.gpgSign", "true"}} {
		f.runGit("config", setting[0], setting[1])
	}
	f.installHook("pre-commit", "git diff --cached --quiet a || { echo formatted > a; git add a; }")
	f.installHook("commit-msg", `echo 'Checked' >> "$1"`)
	requireNoError(t, f.newLandAction("")())
	assertEqual(t, f.runGit("log", "-1", "--format=%B"), "Landed\nChecked\n")
	assertEqual(t, f.runGit("status", "--porcelain")+f.runGit("show", "HEAD:a"), "formatted")
	assertEqual(t, strings.Count(f.runGit("log", "--format=raw"), "BEGIN SSH SIGNATURE"), 3)
}

func TestLandMakesTheSameCommitWithAndWithoutAHook(t *testing.T) {
	t.Parallel()
	var commits []string
	for _, hooked := range []bool{false, true} {
		f := newRepositoryFixture(t, defaultFiles)
		if hooked {
			f.installHook("post-commit", "touch .git/hook-ran")
		}
		f.runEditStep("a", "1")
		landing, err := f.session.PlanLanding("")
		requireNoError(t, err)
		landing.StepGroups[0].Message = "\nSubject  \n\n\n# kept\r\n\n"
		_, err = landing.LandSteps(io.Discard)
		requireNoError(t, err)
		assertEqual(t, hasPath(f.Repo, ".git/hook-ran"), hooked)
		commits = append(commits, f.runGit("log", "-1", "--format=%T %an %ce [%B]"))
	}
	assertEqual(t, commits[0], commits[1])
}

func TestTraceLineFollowsLandingAndLaterCommits(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "mine\n"+defaultFiles["a"])
	first := f.runEditStep("a", "mine\n"+buildContent("x", "first", "z")).Commit
	second := f.runEditStep("a", "mine\n"+buildContent("x", "first", "second")).Commit
	_, landed, err := f.tryLand("")
	requireNoError(t, err)
	f.runGit("mv", "a", "renamed é")
	f.runGit("commit", "-qam", "Later")
	f.runGit("gc", "-q", "--prune=now")

	for line, step := range map[int]string{6: first, 10: second} {
		origin, err := TraceLine(f.Repo, "renamed é", line)
		requireNoError(t, err)
		assertEqual(t, origin.Commit.ID.String(), step)
		assertEqual(t, origin.Landed, landed.Commits[0])
		assertEqual(t, origin.Note.Prompt+", "+origin.Note.Model+", "+origin.Note.Tool, "Fix the parser, tiny, write_file")
	}
	origin, err := TraceLine(f.Repo, "renamed é", 1)
	requireNoError(t, err)
	assertEqual(t, origin.Note, nil)
	origins, err := TraceFile(f.Repo, "a")
	requireNoError(t, err)
	assertEqual(t, len(origins), 2)
}

func TestTraceLineFindsAmendedStep(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.runEditStep("b", "agent\n")
	f.runGit("commit", "-q", "--amend", "--no-edit")
	origin, err := TraceLine(f.Repo, "b", 1)
	requireNoError(t, err)
	assertEqual(t, origin.Note.Prompt, "Fix the parser")
}

func TestDiffRangesExcludeUserChanges(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", buildContent("mine", "y", "z"))
	f.runEditStep("a", buildContent("mine", "agent", "z"))
	f.writeFile("a", buildContent("mine again", "agent", "z"))
	f.writeFile("b", "mine, committed\n")
	f.commitFiles("By user", "b")
	f.runEditStep("a", buildContent("mine again", "agent", "last"))
	changed := func(lastTurn bool) (lines string) {
		spans, err := f.findActiveSession().GetDiffRanges(lastTurn)
		requireNoError(t, err)
		for _, span := range spans {
			for line := range strings.Lines(f.runGit("diff", span.From.String(), span.To.String()) + "\n") {
				if strings.ContainsAny(line[:1], "+-") && line[1] != line[0] {
					lines += strings.TrimSpace(line) + " "
				}
			}
		}
		return lines
	}
	assertEqual(t, changed(false), "-y +agent -z +last ")
	assertEqual(t, changed(true), "-z +last ")

	f.writeFile("a", buildContent("mine again", "agent", "rewritten"))
	f.runEditStep("a", buildContent("mine again", "agent", "final"))
	assertEqual(t, changed(false), "-y +agent -z +last -rewritten +final ")
}
