package session

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCheckBacksUpUncommittedFiles(t *testing.T) {
	t.Parallel()
	for _, isInTurn := range []bool{true, false} {
		f := newRepositoryFixture(t, map[string]string{"modified": "old", "assumed": "old", ".gitignore": "ignored\n"})
		f.runGit("update-index", "--assume-unchanged", "assumed")
		names := []string{"assumed", "ignored", "modified", "untracked"}
		for _, name := range append(names, "unchanged") {
			f.writeFile(name, "user version of "+name)
		}
		runWithBackups := func(run func()) ([]string, error) { return RunWithBackups(f.Repo, run) }
		if isInTurn {
			turn := f.beginTurn()
			defer func() { requireNoError(t, turn.EndTurn()) }()
			runWithBackups = turn.RunWithBackups
		}
		notices, err := runWithBackups(func() {
			f.removePath("untracked")
			for _, name := range names[:3] {
				f.writeFile(name, "output")
			}
		})
		requireNoError(t, err)
		assertEqual(t, len(notices), len(names))
		slices.Sort(notices)
		for i, notice := range notices {
			assertEqual(t, readAbsolutePath(t, notice[strings.Index(notice, f.GitDir):]), "user version of "+names[i])
		}
		notices, err = runWithBackups(func() { f.writeFile("modified", "later output") })
		requireNoError(t, err)
		assertEqual(t, len(notices), 0)
	}
}

func TestPreservedCopiesArePruned(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, map[string]string{"a": ""})
	cases := []struct {
		ageDays             int
		isGenerated, isKept bool
		copyPath            string
	}{{0, true, true, ""}, {1, true, false, ""}, {29, false, true, ""}, {31, false, false, ""}}
	for i, c := range cases {
		copies, modTime := newPreservedCopies(f.Repo), time.Now().AddDate(0, 0, -c.ageDays)
		requireNoError(t, copies.saveCopy("a", FileVersion{Content: []byte("content"), Perm: 0o600}, c.isGenerated))
		requireNoError(t, os.Chtimes(copies.getCopyPath("", c.isGenerated), modTime, modTime))
		cases[i].copyPath = copies.getCopyPath("a", c.isGenerated)
	}
	prunePreservedCopies(f.Repo, 1)
	for _, c := range cases {
		assertEqual(t, statPath(c.copyPath).exists, c.isKept)
	}
}
