package session

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

var ignoreRules = map[string]string{".gitignore": "*.sqlite\nlogs/\nnode_modules/\n", "a": "a\n"}

// listBackupFiles returns the paths of the backups and the pre-image cache, and asserts that only the owner can read them.
func (f *repositoryFixture) listBackupFiles() (paths []string) {
	f.t.Helper()
	for _, directory := range []string{"backups", preimageDirectory} {
		_ = filepath.Walk(f.GetStatePath(directory), func(absolutePath string, info fs.FileInfo, err error) error { // it may not exist
			if err == nil && !info.IsDir() {
				assertEqual(f.t, info.Mode(), fs.FileMode(0o600))
				paths = append(paths, absolutePath)
			}
			return err
		})
	}
	return paths
}

func TestUndoRestoresExactBytesAtAnySize(t *testing.T) {
	t.Parallel()
	files := map[string]string{".gitattributes": "*.nb filter=head\n*.txt text=auto\n*.bat eol=crlf\n", "lf.bat": "stays\nLF\n", "mixed.txt": "a\r\nb\n"}
	for i := range 2100 {
		files[fmt.Sprint("src/", i)] = "same"
	}
	f := newRepositoryFixture(t, files)
	f.runGit("config", "filter.head.clean", "sed -n 1p")
	f.writeFile("results.nb", "code\n"+strings.Repeat("output\n", 3<<20))
	for _, name := range []string{"results.nb", "lf.bat", "mixed.txt"} {
		requireNoError(t, os.Chtimes(f.GetAbsolutePath(name), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	f.commitFiles("Add results", "results.nb", "lf.bat", "mixed.txt")
	f.runCommandStep(func() {}) // the next command uses the cache
	before := f.describeFiles()
	f.runCommandStep(func() { f.writeFile("results.nb", "new\n"); f.removePath("lf.bat"); f.writeFile("mixed.txt", "new\n") })
	f.undoSteps(Selection{})
	assertEqual(t, f.describeFiles(), before)
}

func TestCallDoesNotRunWithoutPreimage(t *testing.T) {
	t.Parallel()
	for _, change := range []Change{newToolCall(), newToolCall("dev.sqlite")} {
		f := newRepositoryFixture(t, ignoreRules)
		f.writeFile("dev.sqlite", "rows")
		f.writeFile(".git/miniclaude/"+preimageDirectory, "a file blocks the directory")
		_, err := f.tryStep(change, func() { t.Error("the call ran") })
		assertErrorContains(t, err, "was not run")
	}
}

func TestIgnoredFilesRoundTrip(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, ignoreRules)
	f.writeFile("dev.sqlite", "private rows")
	f.writeFile("logs/old/access.log", "private visitor")
	requireNoError(t, os.Chmod(f.GetAbsolutePath("dev.sqlite"), 0o640))
	requireNoError(t, os.Symlink("private target", f.GetAbsolutePath("logs/latest")))
	f.assertUndoRedoRoundTrip(func() {
		assertEqual(t, strings.Join(f.runCommandStep(func() { f.writeFile("dev.sqlite", "") }).Paths, " "), "dev.sqlite")
		f.runCommandStep(func() { f.removePath("logs"); f.writeFile("a", "agent"); f.writeFile("dev.sqlite", "private again") })
		f.runCommandStep(func() { f.writeFile("logs/new/x.log", "private new"); f.writeFile("copy.db", "private again") })
		f.runEditStep("node_modules/pkg/index.js", "private patch")
		f.runEditStep(".env", "private setting")
	})
	objects := f.dumpAllObjects()
	assertNotContains(t, objects, "private")
	assertNotContains(t, objects, f.ComputeBlobID([]byte("private rows")).String())
	assertEqual(t, len(f.listBackupFiles()) > 0, true)
	_, err := RemoveSession(f.Repo, f.session.ID, false)
	requireNoError(t, err)
	assertEqual(t, len(f.listBackupFiles()), 0)
}

func TestUndoKeepsIgnoredFileChangedSinceStep(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, ignoreRules)
	f.writeFile("dev.sqlite", "original")
	f.runCommandStep(func() { f.writeFile("dev.sqlite", "agent"); f.writeFile("a", "agent") })
	_, err := RemoveSession(f.Repo, f.session.ID, false)
	assertErrorContains(t, err, "only copy of your work in dev.sqlite")
	f.writeFile("dev.sqlite", "user")
	_, backupPath, _ := strings.Cut(f.undoSteps(Selection{}).Notices[0], "the other version is ")
	content, err := os.ReadFile(backupPath)
	requireNoError(t, err)
	assertEqual(t, string(content)+" "+f.readFile("dev.sqlite")+" "+f.readFile("a"), "original user a\n")
}

func TestSupersededBackupsArePruned(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, ignoreRules)
	f.writeFile("dev.sqlite", "original")
	for i := range 3 {
		f.runCommandStep(func() { f.writeFile("dev.sqlite", fmt.Sprint("version ", i)) })
	}
	f.session.pruneSupersededBackups(0)
	assertEqual(t, f.session.hasBackup(f.ComputeBlobID([]byte("version 0"))), false)
	assertContains(t, f.undoSteps(Selection{}).Notices[0], "was pruned")
	f.undoSteps(Selection{All: true})
	assertEqual(t, f.readFile("dev.sqlite"), "original")
}

func TestChangesWithoutBackupAreReported(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, ignoreRules)
	requireNoError(t, os.MkdirAll(f.GetAbsolutePath("themes"), 0o777))
	requireNoError(t, os.Rename(f.cloneRepository().Root, f.GetAbsolutePath("themes/dark")))
	f.writeFile("themes/dark/main.css", "red")
	f.writeFile("node_modules/pkg/index.js", "1")
	f.writeFile("huge.sqlite", "")
	requireNoError(t, os.Truncate(f.GetAbsolutePath("huge.sqlite"), gitops.MaxBackupFileSize+1))
	for i := range maxScannedEntries[coverageGenerated] {
		f.writeFile(fmt.Sprint("web/node_modules/pkg/", i), "")
	}
	turn := f.beginTurn()
	outcome, err := turn.RunCheckpointed(newToolCall(), func() {
		f.writeFile("themes/dark/main.css", "blue")
		f.writeFile("themes/dark/new.css", "")
		f.writeFile("node_modules/pkg/index.js", "22")
		f.writeFile("huge.sqlite", "")
	})
	requireNoError(t, err)
	assertEqual(t, outcome.Commit, "")
	assertContains(t, outcome.Notices[0], "undo cannot restore it: huge.sqlite, node_modules/, themes/dark/main.css, themes/dark/new.css")
	assertEqual(t, strings.Join(turn.ListUnscannedDirectories(), " "), "web/node_modules/")
	requireNoError(t, turn.EndTurn())
}

func TestRunWithBackupsMakesNoStep(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, ignoreRules)
	f.writeFile("dev.sqlite", "rows")
	turn := f.beginTurn()
	notices, err := turn.RunWithBackups(func() { f.writeFile("dev.sqlite", "") })
	requireNoError(t, err)
	requireNoError(t, turn.EndTurn())
	assertContains(t, notices[0], f.session.getBackupPath(f.ComputeBlobID([]byte("rows")).String()))
	assertEqual(t, f.session.hasBackup(f.ComputeBlobID([]byte("rows"))), true)
	assertEqual(t, f.session.Depth, 0)
}

func TestTranscriptOmitsExcludedContent(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, ignoreRules)
	f.writeFile("logs/access.log", "visitor 4711\n")
	f.writeFile("dev.sqlite", strings.Repeat("\x00", 3<<20)+"alice.martin@example.org\x00")
	f.writeFile(".env", "DB_PASSWORD=swordfish\n")
	turn := f.beginTurn()
	_, err := turn.RunCheckpointed(newToolCall(), func() { f.removePath("logs") })
	requireNoError(t, err)
	write := event.ToolCall{Name: "write_file", Arguments: json.RawMessage(`{"path":"logs/new.log","content":"visitor 4712\n"}`)}
	for _, e := range []event.Event{
		{Kind: event.KindToolResult, Text: "./logs/access.log:visitor 4711\nok: 3 tests\n1|alice.martin@example.org\nlogin failed for swordfish", ToolCalls: []event.ToolCall{newToolCall().Call}},
		{Kind: event.KindResponse, Text: "I found alice.martin@example.org there.\nNext I write a log.", ToolCalls: []event.ToolCall{write}},
	} {
		requireNoError(t, turn.RecordEvent(e))
	}
	requireNoError(t, turn.EndTurn())
	objects := f.dumpAllObjects()
	for _, private := range []string{"visitor", "alice", "swordfish"} {
		assertNotContains(t, objects, private)
	}
	for _, public := range []string{"ok: 3 tests", "Next I write a log.", "logs/new.log"} {
		assertContains(t, objects, public)
	}
}

func TestUTF16SecretIsNotStored(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	encoded := "\xff\xfe" + strings.Join(strings.Split("key="+token+"\r\n", ""), "\x00") + "\x00"
	f.writeFile("cloud.ini", encoded)
	f.assertUndoRedoRoundTrip(func() { f.runCommandStep(func() { f.removePath("cloud.ini") }) })
	assertNotContains(t, f.dumpAllObjects(), encoded)
}
