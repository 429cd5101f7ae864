package session

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

const regeneratedFileSize = 4 << 20

func generateIncompressibleContent(seed int) string {
	content := make([]byte, regeneratedFileSize)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(content) // never fails
	return string(content)
}

// regenerateFile rewrites model.dat and seed.txt in one command for each seed from first to last.
func (f *repositoryFixture) regenerateFile(turn *Turn, first, last int) (outcome CheckpointResult) {
	for seed := first; seed <= last; seed++ {
		var err error
		outcome, err = turn.RunCheckpointed(newToolCall(), func() {
			f.writeFile("model.dat", generateIncompressibleContent(seed))
			f.writeFile("seed.txt", fmt.Sprintln(seed))
		})
		requireNoError(f.t, err)
	}
	return outcome
}

// assertStoredVersionCount asserts the size of the git directory, in units of regeneratedFileSize.
func (f *repositoryFixture) assertStoredVersionCount(expected int64) {
	f.t.Helper()
	var totalBytes int64
	requireNoError(f.t, filepath.Walk(f.GitDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			totalBytes += info.Size()
		}
		return err
	}))
	assertEqual(f.t, totalBytes/regeneratedFileSize, expected)
}

func newLargeFileFixture(t *testing.T) *repositoryFixture {
	f := newRepositoryFixture(t, defaultFiles)
	f.runGit("config", "core.compression", "0") // for speed
	return f
}

func TestRegeneratedFileHasBoundedGrowthAndIsReleasedByLand(t *testing.T) {
	t.Parallel()
	f := newLargeFileFixture(t)
	start := f.describeState()
	turn := f.beginTurn()
	assertContains(t, strings.Join(f.regenerateFile(turn, 1, 7).Notices, "\n"), "not stored")
	requireNoError(t, turn.EndTurn())
	f.assertStoredVersionCount(largeFileBudget/regeneratedFileSize + 1)
	assertEqual(t, f.runGit("status", "--porcelain"), "")
	assertNotContains(t, f.runGit("log", "--format=%s"), SnapshotSubject)

	end := f.describeState()
	stepCount := len(f.undoSteps(Selection{Turn: true}).Steps)
	f.assertState(start)
	_, err := f.findActiveSession().RedoSteps(stepCount)
	requireNoError(t, err)
	f.assertState(end)

	_, landed, err := f.tryLand("")
	requireNoError(t, err)
	assertContains(t, landed.Notices[0], "16 MiB of intermediate versions of model.dat")
	f.runGit("gc", "-q", "--prune=now")
	f.assertStoredVersionCount(1)
	f.runGit("fsck", "--strict", "--no-dangling")
	assertContains(t, f.runGit("reflog"), "Start")

	origin, err := TraceLine(f.Repo, "seed.txt", 1)
	requireNoError(t, err)
	assertEqual(t, origin.Landed, landed.Commits[0])
	assertEqual(t, origin.Note.Tool, "run_command")
	ranges, err := f.findActiveSession().GetDiffRanges(true)
	requireNoError(t, err)
	assertEqual(t, f.runGit("diff", "--name-status", ranges[0].From.String(), ranges[0].To.String()), "A\tmodel.dat\nA\tseed.txt")
	f.assertRejected("undo --revert --all", func() error { _, err := f.findActiveSession().RevertSteps(Selection{}); return err })
	_, err = f.findActiveSession().RevertSteps(Selection{All: true})
	requireNoError(t, err)
	assertEqual(t, f.runGit("diff", "HEAD~2"), "")
}

func TestUserVersionOfRegeneratedFileIsRetained(t *testing.T) {
	t.Parallel()
	f := newLargeFileFixture(t)
	turn := f.beginTurn()
	f.regenerateFile(turn, 1, 5)
	userContent := generateIncompressibleContent(100)
	f.writeFile("model.dat", userContent)
	f.regenerateFile(turn, 6, 6)
	f.regenerateFile(turn, 7, 7)
	f.UnlockWorkTree() // as after a kill: recovery stores the deferred version

	f.findActiveSession()
	assertEqual(t, f.runGit("status", "--porcelain"), "")
	requireNoError(t, f.newLandAction("")())
	f.runGit("gc", "-q", "--prune=now")
	preserved, err := f.ReadBlob(f.findActiveSession().PreservedFiles[0].Blob.String())
	requireNoError(t, err)
	assertEqual(t, string(preserved) == userContent, true)
}
