package session

import (
	"os"
	"path/filepath"
	"testing"

	"miniclaude/gitops/gittest"
)

// beginBaselineTurn makes one turn's changes to tracked, ignored, new and deleted files.
func beginBaselineTurn(t *testing.T, isRepository bool) (f *repositoryFixture, turn *Turn, changes []TurnChange) {
	t.Helper()
	if isRepository {
		f = newRepositoryFixture(t, map[string]string{".gitignore": "local.cfg\n", "a": "committed"})
	} else {
		f = wrapRepository(t, gittest.OpenRepo(t, t.TempDir()))
	}
	for _, name := range []string{"a", "local.cfg", "old/file"} {
		f.writeFile(name, "original\r\n")
	}
	turn = f.beginTurn()
	for _, name := range []string{"a", "local.cfg", "new", "a"} {
		_, err := turn.RunCheckpointed(newToolCall(name), func() { f.writeFile(name, "agent "+generateRandomID()) })
		requireNoError(t, err)
	}
	removal := newToolCall("old/file")
	if isRepository {
		removal = newToolCall() // a command
	}
	_, err := turn.RunCheckpointed(removal, func() { f.removePath("old") })
	requireNoError(t, err)
	changes, err = turn.ListTurnChanges()
	requireNoError(t, err)
	assertEqual(t, len(changes), 4)
	return f, turn, changes
}

func runInRepositoryAndDirectory(t *testing.T, test func(t *testing.T, isRepository bool)) {
	t.Run("repository", func(t *testing.T) { test(t, true) })
	t.Run("non-repository directory", func(t *testing.T) { test(t, false) })
}

func TestRunWithoutChangesRestoresExactState(t *testing.T) {
	runInRepositoryAndDirectory(t, func(t *testing.T, isRepository bool) {
		f, turn, changes := beginBaselineTurn(t, isRepository)
		expected := f.describeFiles()
		var modificationTimes []int64
		recordTime := func() {
			info, err := os.Stat(f.GetAbsolutePath("a"))
			requireNoError(t, err)
			modificationTimes = append(modificationTimes, info.ModTime().Unix())
		}
		recordTime()
		requireNoError(t, turn.RunWithoutChanges(changes, func() {
			recordTime()
			assertEqual(t, f.readFile("a")+f.readFile("local.cfg")+f.readFile("old/file"), "original\r\noriginal\r\noriginal\r\n")
			assertEqual(t, hasPath(f.Repo, "new"), false)
		}))
		recordTime()
		assertEqual(t, f.describeFiles(), expected)
		if modificationTimes[0] >= modificationTimes[1] || modificationTimes[1] >= modificationTimes[2] {
			t.Errorf("modification times %v do not increase by whole seconds", modificationTimes)
		}
		requireNoError(t, turn.EndTurn())
	})
}

// A kill can leave any subset of the files replaced. The user then saves one of them.
func TestRecoveryRestoresChangesAndKeepsUserSave(t *testing.T) {
	runInRepositoryAndDirectory(t, func(t *testing.T, isRepository bool) {
		f, turn, changes := beginBaselineTurn(t, isRepository)
		agentVersion, expectedConfig, expectedNew := f.readFile("a"), f.readFile("local.cfg"), f.readFile("new")
		func() {
			defer func() { _ = recover() }()
			_ = turn.RunWithoutChanges(changes, func() { panic("killed") })
		}()
		f.UnlockWorkTree()
		f.writeFile("new", expectedNew) // not replaced yet
		f.writeFile("a", "user")
		notices, err := RecoverJournal(f.Repo)
		requireNoError(t, err)
		assertContains(t, notices[0], "a stayed as found")
		assertEqual(t, f.readFile("a")+f.readFile("local.cfg")+f.readFile("new"), "user"+expectedConfig+expectedNew)
		assertEqual(t, hasPath(f.Repo, "old"), false)
		preserved, _ := filepath.Glob(getBaselinePath(f.Repo, "preserved-*/a"))
		assertEqual(t, len(preserved), 1)
		content, err := os.ReadFile(preserved[0])
		requireNoError(t, err)
		assertEqual(t, string(content), agentVersion)
		notices, err = RecoverJournal(f.Repo)
		requireNoError(t, err)
		assertEqual(t, len(notices), 0)
	})
}

func TestCommandInNonRepositoryDirectoryHasNoBaseline(t *testing.T) {
	f, turn, _ := beginBaselineTurn(t, false)
	_, err := turn.RunCheckpointed(newToolCall(), func() {})
	requireNoError(t, err)
	_, err = turn.ListTurnChanges()
	requireNoError(t, err)
	_, err = turn.RunCheckpointed(newToolCall(), func() { f.writeFile("generated", "x") })
	requireNoError(t, err)
	_, err = turn.ListTurnChanges()
	assertErrorContains(t, err, "changed generated outside a git repository")
}
