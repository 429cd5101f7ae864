package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
	"miniclaude/gitops/secrets"
)

func generateNumberedLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	return text.String()
}

func TestReadingAllPagesPermitsWrite(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"long.txt": generateNumberedLines(1500)})
	footer := regexp.MustCompile(`\[lines \d+-\d+ of 1500(?:; for more, read_file with offset (\d+))?\]$`)
	concatenated := ""
	for offset := "1"; offset != ""; {
		f.assertFailure("have not read all", "write_file", "path", "long.txt", "content", "x")
		page := f.requireSuccess("read_file", "path", "long.txt", "offset", offset)
		if len(page) > f.GetMaxResultBytes()+100 {
			t.Fatalf("page of %d bytes exceeds the result limit", len(page))
		}
		offset = footer.FindStringSubmatch(page)[1]
		concatenated += footer.ReplaceAllString(page, "")
	}
	assertEqual(t, concatenated, generateNumberedLines(1500))
	f.requireSuccess("write_file", "path", "long.txt", "content", "x")
	f.assertFileContent("long.txt", "x")
}

func TestReadFileReturnsTextOrError(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"src/cart.js": "a\r\nb\r\nc\r\n", "empty": "", "logo.png": "\x89PNG\x00", "one": strings.Repeat("é", 9000)})
	for _, name := range []string{"src/cart.js", "./src/cart.js", `src\cart.js`, " src/cart.js\n", f.repo.GetAbsolutePath("src/cart.js"), "src/../src/cart.js"} {
		assertEqual(t, f.requireSuccess("read_file", "path", name), "a\nb\nc\n")
	}
	assertEqual(t, f.requireSuccess("read_file", "path", "src/cart.js", "offset", "2", "limit", "1"), "b\n[lines 2-2 of 3; for more, read_file with offset 3]")
	assertEqual(t, f.requireSuccess("read_file", "path", "empty"), "[empty file]")
	if page := f.requireSuccess("read_file", "path", "one"); len(page) > f.GetMaxResultBytes()+20 || !utf8.ValidString(page) || !strings.Contains(page, "line cut") {
		t.Errorf("long line was not truncated to valid UTF-8: %d bytes", len(page))
	}
	f.assertFailure("have not read all", "write_file", "path", "one", "content", "x")
	f.assertFailure("only 3 lines", "read_file", "path", "src/cart.js", "offset", "9")
	f.assertFailure("binary", "read_file", "path", "logo.png")
	f.assertFailure("is a directory", "read_file", "path", "src")
	f.assertFailure("nearest are: src/cart.js", "read_file", "path", "Cart.js")
	f.assertFailure("nearest are: src/cart.js", "edit_file", "path", "lib/carts.js", "old_text", "a", "new_text", "b")
	f.assertFailure("path is missing", "read_file")
	f.assertFailure("wrong type", "read_file", "path", "empty", "offset", "top")
	f.assertFailure("new_text is missing", "edit_file", "path", "src/cart.js", "old_text", "a")
	f.assertFailure("content is missing", "write_file", "path", "src/cart.js")
}

func TestFileToolsRejectPathsOutsideWorkTree(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.txt": "a\n", ".gitmodules": "[submodule \"lib\"]\npath = lib\n"})
	externalDirectory := t.TempDir()
	if err := os.WriteFile(filepath.Join(externalDirectory, "x"), []byte("external"), 0o666); err != nil {
		t.Fatal(err)
	}
	f.createSymlink(externalDirectory, "out")
	f.createSymlink(".git", "inner")
	f.createSymlink("loop", "loop")
	f.createSymlink(filepath.Join(externalDirectory, "new"), "dangling")
	f.writeFile("nested/.git", "gitdir: elsewhere")
	relative, _ := filepath.Rel(f.repo.Root, externalDirectory)
	for name, expected := range map[string]string{
		relative + "/x": "outside", externalDirectory + "/x": "outside", "out/x": "outside", "out/new/deep": "outside", "~/x": "outside",
		".git/config": "inside the git directory", ".GIT/hooks/x": "inside the git directory", "inner/config": "inside the git directory", "new/.git/config": "inside the git directory",
		"nested/x": "another repository", "lib/x": "submodule", "loop/x": "loops", "a\x00b": "not a path",
	} {
		f.assertFailure(expected, "read_file", "path", name)
		f.assertFailure(expected, "write_file", "path", name, "content", "x")
		f.assertFailure(expected, "edit_file", "path", name, "old_text", "", "new_text", "x")
		f.assertFailure(expected, "delete_file", "path", name)
		f.assertFailure(expected, "move_file", "from", "a.txt", "to", name)
		f.assertFailure(expected, "move_file", "from", name, "to", "b.txt")
		f.assertFailure(expected, "list_files", "path", name)
		f.assertFailure(expected, "search", "pattern", "x", "path", name)
	}
	f.assertFailure("broken", "write_file", "path", "dangling", "content", "x")
	assertContains(t, f.requireSuccess("search", "pattern", "external"), "no matches")
	f.requireSuccess("delete_file", "path", "out")
	if entries, _ := os.ReadDir(externalDirectory); len(entries) != 1 {
		t.Errorf("the external directory was modified; entries: %v", entries)
	}
}

func TestWriteFilePreservesEncodingAndMode(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"run.sh": "\uFEFFa\r\nb\r\n", "empty.py": "", "real.txt": "1\n"})
	if err := os.Chmod(f.repo.GetAbsolutePath("run.sh"), 0o775); err != nil {
		t.Fatal(err)
	}
	f.requireSuccess("read_file", "path", "run.sh")
	f.requireSuccess("write_file", "path", "run.sh", "content", "a\nc\n")
	f.assertFileContent("run.sh", "\uFEFFa\r\nc\r\n")
	if info, _ := os.Stat(f.repo.GetAbsolutePath("run.sh")); info.Mode().Perm() != 0o775 && runtime.GOOS != "windows" {
		t.Errorf("mode = %v, expected 0775", info.Mode())
	}
	if f.assertApproval("", "write_file", "path", "run.sh", "content", "a\nc\n").ModifiesWorkTree {
		t.Error("ModifiesWorkTree is set for identical content")
	}
	f.requireSuccess("write_file", "path", "a/b/new.py", "content", "```python\nx = 1\n```")
	f.assertFileContent("a/b/new.py", "x = 1\n")
	f.requireSuccess("write_file", "path", "doc.md", "content", "```\nx\n```")
	f.assertFileContent("doc.md", "```\nx\n```")
	for _, name := range []string{"empty.py", "made.py"} {
		f.requireSuccess("edit_file", "path", name, "old_text", "", "new_text", "y = 2\n")
		f.assertFileContent(name, "y = 2\n")
	}
	f.assertFailure("mask", "write_file", "path", "c.txt", "content", secrets.MaskText("key "+buildFakeToken()))
	f.assertFailure("not a directory", "write_file", "path", "real.txt/x", "content", "x")

	assertContains(t, f.requireSuccess("write_file", "path", "m.go", "content", "package m\nfunc f() {}\n"), "created m.go (2 lines)")
	assertContains(t, f.requireSuccess("edit_file", "path", "m.go", "old_text", "f()", "new_text", "f("), "now has a syntax error, which you must fix: line 3")

	f.createSymlink("real.txt", "alias.txt")
	action := f.assertApproval("", "edit_file", "path", "alias.txt", "old_text", "1", "new_text", "2")
	assertEqual(t, strings.Join(action.Paths, ","), "real.txt")
	action.Run(t.Context())
	f.assertFileContent("real.txt", "2\n")
}

func TestExternalModificationIsNotOverwritten(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.txt": "one\n"})
	f.requireSuccess("read_file", "path", "a.txt")
	planned := f.assertApproval("", "write_file", "path", "a.txt", "content", "model\n")
	f.writeFile("a.txt", "one\nuser\n")
	assertContains(t, planned.Run(t.Context()).Text, "has changed")
	f.assertFailure("has changed", "write_file", "path", "a.txt", "content", "model\n")
	f.assertFailure("has changed", "edit_file", "path", "a.txt", "old_text", "one", "new_text", "two")
	f.assertFailure("has changed", "delete_file", "path", "a.txt")
	f.requireSuccess("run_command", "command", "touch other")
	f.assertFailure("has changed", "edit_file", "path", "a.txt", "old_text", "one", "new_text", "two")
	f.assertFileContent("a.txt", "one\nuser\n")

	f.requireSuccess("read_file", "path", "a.txt")
	f.requireSuccess("run_command", "command", "echo formatter >> a.txt")
	f.requireSuccess("edit_file", "path", "a.txt", "old_text", "one", "new_text", "two")
	f.assertFailure("have not read all", "write_file", "path", "a.txt", "content", "model\n")
}

func TestReadStateIsRestoredFromEvents(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"read": "a\r\n", "edited": "b\nd\n", "changed": "by the user\n"})
	newResultEvent := func(tool, arguments, text string) event.Event {
		return event.Event{Kind: event.KindToolResult, ToolCalls: []event.ToolCall{{Name: tool, Arguments: []byte(arguments)}}, Text: text}
	}
	events := []event.Event{
		newResultEvent("read_file", `{"path":"./read"}`, "a\n"),
		newResultEvent("write_file", `{"path":"edited","content":"b\nc\n"}`, ""),
		newResultEvent("edit_file", `{"path":"edited","old_text":"c","new_text":"d"}`, ""),
		newResultEvent("write_file", `{"path":"changed","content":"by the model\n"}`, ""),
	}
	f.RestoreReadState(append(events, event.Event{Kind: event.KindNewConversation}))
	f.assertFailure("have not read all", "write_file", "path", "read", "content", "x")
	f.RestoreReadState(events)
	f.requireSuccess("write_file", "path", "read", "content", "x")
	f.requireSuccess("write_file", "path", "edited", "content", "x")
	f.assertFailure("have not read all", "write_file", "path", "changed", "content", "x")
}

func TestMoveAndDeleteUpdateWorkTree(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.txt": "a\n", "b.txt": "b\n", "dir/c.txt": "c\n"})
	f.assertFailure("exists already", "move_file", "from", "a.txt", "to", "b.txt")
	f.assertFailure("is a directory", "delete_file", "path", "dir")
	f.assertFailure("is a directory", "delete_file", "path", ".")
	f.requireSuccess("read_file", "path", "a.txt")
	f.requireSuccess("move_file", "from", "a.txt", "to", "new/place/a2.txt")
	f.requireSuccess("write_file", "path", "new/place/a2.txt", "content", "read under its old name\n")
	f.requireSuccess("move_file", "from", "b.txt", "to", "dir")
	f.requireSuccess("delete_file", "path", "dir/c.txt")
	assertEqual(t, f.requireSuccess("list_files"), "dir/b.txt\nnew/place/a2.txt")
}

func TestSensitivePathsRequireApproval(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{
		".gitignore": "build/\n", "a.txt": "a\n", ".githooks/pre-commit": "true\n", "shared.cfg": "[a]\nb=1\n",
		"fixture.txt": "x\n" + buildFakeToken() + "\n", "tracked.pem": "k\n", "scripts/push": "true\n",
	})
	gittest.RunGit(t, f.repo, "config", "core.hooksPath", ".githooks")
	gittest.RunGit(t, f.repo, "config", "include.path", "../shared.cfg")
	f.createSymlink("../scripts/push", ".githooks/pre-push")
	f.writeFile(".env", "KEY=hidden\n")
	f.writeFile("build/out", "hidden\n")
	f.createSymlink(".env", "envlink")

	for _, name := range []string{".env", "envlink", "tracked.pem"} {
		f.assertApproval("credentials", "read_file", "path", name)
		if _, err := f.ReadAttachableText(name); err == nil {
			t.Errorf("%s was attached", name)
		}
	}
	if result := f.assertApproval("credentials", "edit_file", "path", ".env", "old_text", "KEY=hid", "new_text", "KEY=hid").Run(t.Context()); strings.Contains(result.Text, "hidden") {
		t.Errorf("the edit result leaked the credentials: %q", result.Text)
	}
	for name, expected := range map[string]bool{".env": true, "build/out": true, "a.txt": false} {
		if f.runCall("read_file", "path", name).IsPrivate != expected || f.runCall("run_command", "command", "cat "+name).IsPrivate != expected {
			t.Errorf("%s: expected IsPrivate = %v", name, expected)
		}
	}
	if !f.runCall("edit_file", "path", "build/out", "old_text", "hiden", "new_text", "x").IsPrivate {
		t.Error("IsPrivate is not set for an error that quotes an ignored file")
	}
	f.assertApproval("ignored", "write_file", "path", "build/out", "content", "x")
	f.assertApproval("ignored", "delete_file", "path", "build/out")
	f.assertApproval("ignored", "move_file", "from", "a.txt", "to", "build/a")
	f.assertApproval("credentials", "move_file", "from", ".env", "to", "notes")
	f.assertApproval("credentials", "move_file", "from", "tracked.pem", "to", "notes")
	for _, name := range []string{".githooks/pre-commit", ".githooks/post-merge", "scripts/push", "shared.cfg"} {
		f.assertApproval("hook", "edit_file", "path", name, "old_text", "", "new_text", "x")
	}
	if !f.assertApproval("secret", "write_file", "path", "new.txt", "content", buildFakeToken()).ContainsSecret {
		t.Error("ContainsSecret is not set")
	}
	f.assertApproval("", "edit_file", "path", "fixture.txt", "old_text", "x\n", "new_text", "y\n")
	f.writeFile("a.txt", "a\n"+buildFakeToken()+"\n") // the snapshot would store it
	f.ClearReadState()
	f.assertApproval("secret", "edit_file", "path", "a.txt", "old_text", "", "new_text", "y")
}

func TestNonRepositoryDirectoryRequiresApproval(t *testing.T) {
	f := workspaceFixture{NewWorkspace(gittest.OpenRepo(t, t.TempDir()), Options{Allowlist: []string{"touch"}}), t}
	f.writeFile("a.txt", "needle\n")
	assertEqual(t, f.requireSuccess("search", "pattern", "ne+dle"), "a.txt:1:needle")
	f.assertApproval("", "read_file", "path", "a.txt")
	f.assertApproval("cannot be undone", "write_file", "path", "b.txt", "content", "x")
	f.assertApproval("cannot be undone", "delete_file", "path", "a.txt")
	f.assertApproval("cannot be undone", "run_command", "command", "touch b")
}

func TestListFilesFiltersAndCollapses(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{".gitignore": "*.log\n", "a.go": "", "src/b.go": "", "src/deep/c.ts": "", "srcs/名 d.js": ""})
	f.writeFile("new.go", "")
	f.writeFile("x.log", "")
	assertEqual(t, f.requireSuccess("list_files", "path", "/"), ".gitignore\na.go\nnew.go\nsrc/b.go\nsrc/deep/c.ts\nsrcs/名 d.js")
	assertEqual(t, f.requireSuccess("list_files", "path", "src/"), "src/b.go\nsrc/deep/c.ts")
	assertEqual(t, f.requireSuccess("list_files", "path", "*.go"), "a.go\nnew.go\nsrc/b.go")
	assertEqual(t, f.requireSuccess("list_files", "glob", "**/*.{ts,js}"), "src/deep/c.ts\nsrcs/名 d.js")
	assertEqual(t, f.requireSuccess("list_files", "path", "src", "glob", "deep/*"), "src/deep/c.ts")
	for i := range 300 {
		f.writeFile(fmt.Sprintf("src/deep/generated%d.ts", i), "")
	}
	assertContains(t, f.requireSuccess("list_files"), "src/b.go\nsrc/deep/ (301 files)\nsrcs/名 d.js\n[306 files in all")
	assertContains(t, f.requireSuccess("list_files", "path", "src/deep"), "src/deep/c.ts\nsrc/deep/generated0.ts\n")
}

func TestSearchFiltersAndTruncatesMatches(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{
		"a.go": "x := add(a, b)\r\n-v needle\n", "web/b.js": "Ärger needle7\n", "tracked.pem": "needle\n", "bin": "needle\x00", "kept.log": "needle\n",
		"min.js": strings.Repeat("y", 5000) + "pin" + strings.Repeat("y", 1<<20) + "\npin\n", "many.txt": generateNumberedLines(5000),
	})
	for name, content := range (fileContents{".gitignore": "*.log\n", "new *.txt": "needle\n", "x.log": "needle\n", ".env": "needle\n"}) {
		f.writeFile(name, content)
	}
	assertEqual(t, f.requireSuccess("search", "pattern", "needle"), "a.go:2:-v needle\nkept.log:1:needle\nweb/b.js:1:Ärger needle7\nnew *.txt:1:needle")
	for _, pattern := range []string{"add(a, b)", "add(a", `add\(\w, `} {
		assertEqual(t, f.requireSuccess("search", "pattern", pattern), "a.go:1:x := add(a, b)")
	}
	assertEqual(t, f.requireSuccess("search", "pattern", "-v"), "a.go:2:-v needle")
	for _, scope := range [][]string{{"glob", "*.js"}, {"glob", "*.{js,ts}"}, {"path", "web"}, {"path", "web/b.js"}} {
		assertEqual(t, f.requireSuccess("search", append(scope, "pattern", "needle")...), "web/b.js:1:Ärger needle7")
	}
	assertContains(t, f.requireSuccess("search", "pattern", "needle", "path", ".env"), "no matches")
	if output := f.requireSuccess("search", "pattern", "pin"); len(output) > 300 || !strings.Contains(output, "ypiny") || !strings.HasSuffix(output, "min.js:2:pin") {
		t.Errorf("long line was not truncated around the match: %.400q", output)
	}
	if output := f.requireSuccess("search", "pattern", "line"); len(output) > f.GetMaxResultBytes()+100 || !strings.Contains(output, "[more matches") {
		t.Errorf("match list was not truncated: %d bytes", len(output))
	}
	f.writeFile("a.go~", "backup\n")
	if !f.runCall("search", "pattern", "backup").IsPrivate || f.runCall("search", "pattern", "needle").IsPrivate {
		t.Error("expected IsPrivate only for matches in files excluded from checkpoints")
	}
}

// BenchmarkSearch compares search with git grep in the repository that MC_BENCH_REPO names, or else in this one.
func BenchmarkSearch(b *testing.B) {
	f := workspaceFixture{NewWorkspace(gittest.OpenRepo(b, filepath.Clean(os.Getenv("MC_BENCH_REPO"))), Options{}), b}
	for _, pattern := range []string{"ErrNoSuchThing", "func [A-Z][a-z]+Deadline", "return"} {
		b.Run("search/"+pattern, func(b *testing.B) {
			for b.Loop() {
				f.requireSuccess("search", "pattern", pattern)
			}
		})
		b.Run("git-grep/"+pattern, func(b *testing.B) {
			for b.Loop() {
				_ = f.repo.NewCommand(b.Context(), "grep", "-InE", pattern).Run() // exit status 1 means no match
			}
		})
	}
}

func TestRootRelativePathAcceptsLeadingSlash(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"existing-src/a.txt": "content\n"})
	assertEqual(t, f.requireSuccess("read_file", "path", "/existing-src/a.txt"), "content\n")
	f.assertFailure("outside", "write_file", "path", "/missing-src/a.txt", "content", "x")
	f.assertFailure("inside the git directory", "read_file", "path", "/.git/config")
}

func TestSearchReportsEnclosingSymbol(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.py": "class Door:\n    def lock(self):\n        raise Jammed\n\n\nclass Jammed:\n    pass\n"})
	assertEqual(t, f.requireSuccess("search", "pattern", "Jammed"), "a.py:3:        raise Jammed\na.py:6:class Jammed:\n[a.py:3 is in lock, from line 2]")
}
