package session

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

// repositoryFixture is a test repository with a session.
type repositoryFixture struct {
	t testing.TB
	*gitops.Repo
	session *Session
}

func newRepositoryFixture(t testing.TB, files map[string]string) *repositoryFixture {
	t.Helper()
	return wrapRepository(t, gittest.NewRepo(t, files))
}

func wrapRepository(t testing.TB, r *gitops.Repo) *repositoryFixture {
	return &repositoryFixture{t, r, New(r)}
}

// copyRepository copies the repository to dir, which is much faster than creating one with git.
func (f *repositoryFixture) copyRepository(t testing.TB, dir string) *repositoryFixture {
	t.Helper()
	requireNoError(t, os.CopyFS(dir, os.DirFS(f.Root)))
	gitDir := filepath.Join(dir, ".git")
	return wrapRepository(t, &gitops.Repo{ObjectFormat: f.ObjectFormat, Root: dir, GitDir: gitDir, CommonDir: gitDir})
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *repositoryFixture) runGit(args ...string) string {
	f.t.Helper()
	return gittest.RunGit(f.t, f.Repo, args...)
}
func (f *repositoryFixture) writeFile(path, text string) {
	f.t.Helper()
	gittest.WriteFile(f.t, f.Repo, path, text)
}
func (f *repositoryFixture) readFile(path string) string {
	f.t.Helper()
	return gittest.ReadFile(f.t, f.Repo, path)
}
func (f *repositoryFixture) removePath(path string) {
	f.t.Helper()
	requireNoError(f.t, os.RemoveAll(f.GetAbsolutePath(path)))
}

func (f *repositoryFixture) commitFiles(message string, files ...string) {
	f.t.Helper()
	f.runGit(append([]string{"add", "--"}, files...)...)
	f.runGit(append([]string{"commit", "-q", "-m", message, "--"}, files...)...)
}

func (f *repositoryFixture) beginTurn() *Turn {
	f.t.Helper()
	turn, err := f.session.BeginTurn("Fix the parser", "tiny", "auto")
	requireNoError(f.t, err)
	return turn
}

func newToolCall(paths ...string) Change {
	if len(paths) == 0 {
		return Change{Call: event.ToolCall{Name: "run_command", Arguments: json.RawMessage(`{"command":"make"}`)}, Target: "make"}
	}
	return Change{Call: event.ToolCall{Name: "write_file", Arguments: json.RawMessage(`{"path":"a"}`)}, Target: paths[0], Paths: paths}
}

// tryStep runs one call in its own turn.
func (f *repositoryFixture) tryStep(change Change, run func()) (CheckpointResult, error) {
	f.t.Helper()
	turn := f.beginTurn()
	outcome, err := turn.RunCheckpointed(change, run)
	requireNoError(f.t, turn.EndTurn())
	return outcome, err
}

// runEditStep writes path in a file tool step.
func (f *repositoryFixture) runEditStep(path, text string) CheckpointResult {
	f.t.Helper()
	outcome, err := f.tryStep(newToolCall(path), func() { f.writeFile(path, text) })
	requireNoError(f.t, err)
	return outcome
}

// runCommandStep calls run in a command step.
func (f *repositoryFixture) runCommandStep(run func()) CheckpointResult {
	f.t.Helper()
	outcome, err := f.tryStep(newToolCall(), run)
	requireNoError(f.t, err)
	return outcome
}

// findActiveSession finds the session as a later process would.
func (f *repositoryFixture) findActiveSession() *Session {
	f.t.Helper()
	_, err := RecoverJournal(f.Repo)
	requireNoError(f.t, err)
	s, err := FindActive(f.Repo)
	requireNoError(f.t, err)
	if s == nil {
		f.t.Fatal("no session was found")
	}
	return s
}

func (f *repositoryFixture) undoSteps(sel Selection) Result {
	f.t.Helper()
	result, err := f.findActiveSession().UndoSteps(sel)
	requireNoError(f.t, err)
	return result
}

func (f *repositoryFixture) tryLand(branch string) (*LandingPlan, LandResult, error) {
	f.t.Helper()
	return landSession(f.findActiveSession(), branch)
}

func landSession(s *Session, branch string) (*LandingPlan, LandResult, error) {
	landing, err := s.PlanLanding(branch)
	if err != nil {
		return nil, LandResult{}, err
	}
	for _, run := range landing.StepGroups {
		run.Message = "Landed"
	}
	landed, err := landing.LandSteps(io.Discard)
	return landing, landed, err
}

// describeFiles describes every file and directory on disk, with its permissions and content.
func (f *repositoryFixture) describeFiles() string {
	var out strings.Builder
	requireNoError(f.t, filepath.WalkDir(f.Root, func(absolutePath string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		data, _ := os.ReadFile(absolutePath)
		if target, err := os.Readlink(absolutePath); err == nil {
			data = []byte(target)
		}
		fmt.Fprintf(&out, "%q %v %.2000q %s\n", strings.TrimPrefix(absolutePath, f.Root), info.Mode(), data, f.ComputeBlobID(data).FormatShort())
		return err
	}))
	return out.String()
}

// describeState describes everything that undo must restore.
func (f *repositoryFixture) describeState() string {
	f.t.Helper()
	return strings.Join([]string{f.describeFiles(), f.runGit("ls-files", "--stage", "-v"),
		f.runGit("status", "--porcelain=v2", "--branch", "--untracked-files=all"), f.runGit("for-each-ref", "refs/heads")}, "\n")
}

func (f *repositoryFixture) assertState(expected string) {
	f.t.Helper()
	assertEqual(f.t, f.describeState(), expected)
}

// assertUndoRedoRoundTrip asserts that undo restores the initial state and redo the final state, even after git gc.
func (f *repositoryFixture) assertUndoRedoRoundTrip(steps func()) {
	f.t.Helper()
	start := f.describeState()
	steps()
	end := f.describeState()
	if start == end {
		f.t.Fatal("the steps changed nothing")
	}
	f.runGit("gc", "-q", "--prune=now")
	undone := len(f.undoSteps(Selection{All: true}).Steps)
	f.assertState(start)
	_, err := f.findActiveSession().RedoSteps(undone)
	requireNoError(f.t, err)
	f.assertState(end)
	f.undoSteps(Selection{All: true})
	f.assertState(start)
	f.runGit("fsck", "--strict", "--no-dangling")
}

// assertRejected asserts that action fails with expectedMessage and changes nothing.
func (f *repositoryFixture) assertRejected(expectedMessage string, action func() error) {
	f.t.Helper()
	before := f.describeState()
	assertErrorContains(f.t, action(), expectedMessage)
	f.assertState(before)
}

func (f *repositoryFixture) newUndoAction(sel Selection) func() error {
	return func() error { _, err := f.findActiveSession().UndoSteps(sel); return err }
}

func (f *repositoryFixture) newLandAction(branch string) func() error {
	return func() error { _, _, err := f.tryLand(branch); return err }
}

// dumpAllObjects returns the content of every object, reachable or not.
func (f *repositoryFixture) dumpAllObjects() string {
	return f.runGit("cat-file", "--batch-all-objects", "--batch")
}

func assertEqual[T comparable](t testing.TB, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("actual:\n%v\nexpected:\n%v", actual, expected)
	}
}

func assertContains(t testing.TB, text, substring string) {
	t.Helper()
	if !strings.Contains(text, substring) {
		t.Fatalf("expected substring %q in:\n%s", substring, text)
	}
}

func assertNotContains(t testing.TB, text, substring string) {
	t.Helper()
	if strings.Contains(text, substring) {
		t.Fatalf("unexpected substring %q in:\n%.2000s", substring, text)
	}
}

func assertErrorContains(t testing.TB, err error, expectedMessage string) {
	t.Helper()
	if err == nil {
		t.Fatalf("error is nil, expected one containing %q", expectedMessage)
	}
	assertContains(t, err.Error(), expectedMessage)
}

// buildContent returns file content in which lines a, b and c are far enough apart to merge independently.
func buildContent(a, b, c string) string { return a + "\n1\n2\n3\n" + b + "\n4\n5\n6\n" + c + "\n" }
