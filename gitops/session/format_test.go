package session

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
)

// loadFormat1Bundle returns a repository with the sessions that the first version stored: one without steps,
// a landed one, and one with a whole-file snapshot and an undone step. The bundle must never be regenerated.
func loadFormat1Bundle(t *testing.T) *repositoryFixture {
	bundle, err := filepath.Abs("../../testdata/format-1.bundle")
	requireNoError(t, err)
	f := wrapRepository(t, gittest.NewRepo(t, nil, "--object-format=sha1"))
	out, err := exec.Command("git", "-C", f.Root, "fetch", "-q", "--update-head-ok", bundle, "refs/*:refs/*").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	f.runGit("reset", "-q", "--hard")
	return f
}

func TestFormat1StillOpens(t *testing.T) {
	t.Parallel()
	f := loadFormat1Bundle(t)
	var err error
	for id, kinds := range map[string]string{
		"00000001": "prompt end ",
		"00000002": "prompt reply step end land ",
		"00000003": strings.Repeat("prompt reply step end ", 3) + "undo ",
	} {
		f.session, err = FindSession(f.Repo, id)
		requireNoError(t, err)
		assertEqual(t, f.formatEventKinds(f.session), kinds)
	}
	origin, err := TraceLine(f.Repo, "dir/c", 1)
	requireNoError(t, err)
	assertEqual(t, origin.Note.Prompt+", "+origin.Note.Tool, "Land this, write_file")

	f.session, err = FindSession(f.Repo, "00000003")
	requireNoError(t, err)
	requireNoError(t, f.session.ResumeSession())
	_, err = f.session.RedoSteps(1)
	requireNoError(t, err)
	assertEqual(t, f.readFile("undone")+f.readFile("made/é"), "undone\nnew\n")
	f.runEditStep("b", "a step of this version")
	f.undoSteps(Selection{All: true})
	assertEqual(t, f.runGit("status", "--porcelain", "--branch"), "## main\nMM a")
	assertEqual(t, f.readFile("a"), buildContent("staged", "unstaged", "z"))
	assertEqual(t, f.runGit("show", ":a")+"\n", buildContent("staged", "y", "z"))
	if info, err := os.Stat(f.GetAbsolutePath("a")); runtime.GOOS != "windows" {
		requireNoError(t, err)
		assertEqual(t, info.Mode(), 0o600)
	}
}

func TestFormat1SnapshotLandsAsUncommittedChanges(t *testing.T) {
	t.Parallel()
	for _, isRebased := range []bool{false, true} {
		f := loadFormat1Bundle(t)
		s, err := FindSession(f.Repo, "00000003")
		requireNoError(t, err)
		requireNoError(t, s.ResumeSession())
		if isRebased {
			f.advanceMain(map[string]string{"theirs": "theirs\n"})
			f.runGit("rebase", "-q", "main")
		}
		content := f.readFile("a")
		landing, landed, err := landSession(s, "")
		requireNoError(t, err)
		assertEqual(t, len(landing.OverlappingPaths), 0)
		assertEqual(t, len(landed.Commits), 1)
		assertNotContains(t, f.dumpBranchHistory(), "staged")
		assertEqual(t, f.runGit("status", "--porcelain", "--branch")+f.readFile("a"), "## main\nMM a"+content)

		_, err = s.RevertSteps(Selection{All: true})
		requireNoError(t, err)
		assertNotContains(t, f.dumpBranchHistory(), "staged")
		assertEqual(t, f.readFile("a"), buildContent("staged", "unstaged", "z"))
	}
}
