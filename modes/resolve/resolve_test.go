package resolve

import (
	"context"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"miniclaude/agent/llm/llmtest"
)

const (
	keepA, keepB, keepBoth = `{"keep":"A"}`, `{"keep":"B"}`, `{"keep":"both"}`
	mergedImports          = "import a\nimport b\nimport c\n\nx = 'é'\n"
)

var (
	importVersions  = [3]string{"import a\n\nx = 'é'\n", "import a\nimport c\n\nx = 'é'\n", "import a\nimport b\n\nx = 'é'\n"}
	timeoutVersions = [3]string{"run(30)\n", "run(45)\n", "run(60)\n"}
)

func TestEachOperation(t *testing.T) {
	for name, test := range map[string]struct {
		start    func(f *mergeFixture)
		subjects string // of ours, then of theirs
	}{
		"merge":       {func(f *mergeFixture) { f.startConflict("merge", "feature") }, "Main subject|Feature subject"},
		"cherry-pick": {func(f *mergeFixture) { f.startConflict("cherry-pick", "feature") }, "Main subject|Feature subject"},
		"rebase":      {func(f *mergeFixture) { f.startConflict("rebase", "main", "feature") }, "Main subject|Feature subject"},
		"revert": {func(f *mergeFixture) {
			f.writeFile("a.py", "run(90)\n")
			f.runGit("commit", "-am", "Later subject")
			f.writeFile("a.py", timeoutVersions[1])
			f.runGit("commit", "-am", "Last subject")
			f.runGit("revert", "--no-edit", "HEAD")
			f.startConflict("revert", "HEAD~3")
		}, "Last subject|Revert: Main subject"},
		"stash pop": {func(f *mergeFixture) {
			f.runGit("checkout", "--quiet", "main~")
			f.writeFile("a.py", timeoutVersions[2])
			f.runGit("stash")
			f.runGit("checkout", "--quiet", "main")
			f.startConflict("stash", "pop")
		}, "Main subject|uncommitted changes"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMergeFixture(t, map[string][3]string{"a.py": timeoutVersions})
			test.start(f)
			f.startServer(keepB, keepA)
			f.resolveAndUndo("a.py", f.runGit("show", ":3:a.py")+"\n")
			ours, theirs, _ := strings.Cut(test.subjects, "|")
			if _, rest, _ := strings.Cut(f.server.GetRequests()[0], ours); !strings.Contains(rest, theirs) {
				t.Errorf("the request lacks the subjects %s: %s", test.subjects, f.server.GetRequests()[0])
			}
		})
	}
}

func TestEncodingsAndMarkers(t *testing.T) {
	keepText := func(text string) string { return text }
	toCRLF := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	toUTF16 := func(order unicode.Endianness, policy unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, policy).NewEncoder().String(toCRLF(text))
			return encoded
		}
	}
	for name, test := range map[string]struct {
		encode     func(string) string
		attributes string
		config     []string
	}{
		"marker size 3":      {keepText, "conflict-marker-size=3", []string{"merge.conflictStyle", "diff3"}},
		"marker size 32":     {keepText, "conflict-marker-size=32", []string{"merge.conflictStyle", "zdiff3"}},
		"CRLF":               {toCRLF, "", nil},
		"autocrlf":           {toCRLF, "", []string{"core.autocrlf", "true"}},
		"BOM":                {func(text string) string { return byteOrderMark + text }, "", nil},
		"BOM in the hunk":    {func(text string) string { return byteOrderMark + text[len("import a\n"):] }, "", nil},
		"no final newline":   {func(text string) string { return strings.TrimSuffix(text, "\n\nx = 'é'\n") }, "", nil},
		"Latin-1":            {func(text string) string { return strings.ReplaceAll(text, "é", "\xe9") }, "", nil},
		"UTF-16 as binary":   {toUTF16(unicode.BigEndian, unicode.UseBOM), "", nil},
		"UTF-16 with a BOM":  {toUTF16(unicode.LittleEndian, unicode.UseBOM), "working-tree-encoding=UTF-16LE-BOM", nil},
		"UTF-16 without BOM": {toUTF16(unicode.BigEndian, unicode.IgnoreBOM), "working-tree-encoding=UTF-16BE", nil},
		"converted Latin-1": {func(text string) string {
			return strings.ReplaceAll(strings.ReplaceAll(text, "é", "\xe9"), "import a", "import a # \xe9")
		},
			"working-tree-encoding=ISO-8859-1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			attributes := "a.py " + test.attributes + "\n"
			f := newMergeFixture(t, map[string][3]string{".gitattributes": {attributes, attributes, attributes},
				"a.py": {test.encode(importVersions[0]), test.encode(importVersions[1]), test.encode(importVersions[2])}}, test.config...)
			f.startConflict("merge", "feature").resolveAndUndo("a.py", test.encode(mergedImports))
		})
	}
	t.Run("one side converts the line endings", func(t *testing.T) {
		f := newMergeFixture(t, map[string][3]string{"a.py": {importVersions[0], importVersions[1], toCRLF(importVersions[2])}})
		f.startConflict("merge", "feature").resolveAndUndo("a.py", toCRLF(mergedImports))
	})
}

func TestEditedHunksStay(t *testing.T) {
	const middle = "\nu = 1\nv = 1\nw = 1\n\n"
	versions := [3]string{}
	for i, name := range []string{"", "c", "b"} {
		versions[i] = importVersions[i] + middle + "y = [\n    'a',\n" + strings.Repeat("    '"+name+"',\n", len(name)) + "]\n"
	}
	for name, replacement := range map[string][2]string{
		"changed line":   {"import c\n", "import d\n"},
		"deleted line":   {"import c\n", ""},
		"deleted marker": {"<<<<<<< HEAD\n", ""},
		"separator only": {"<<<<<<< HEAD\nimport c\n=======\nimport b\n>>>>>>> feature\n", "import c\n=======\nimport b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMergeFixture(t, map[string][3]string{"a.py": versions}).startConflict("merge", "feature")
			edited := strings.Replace(f.readFile("a.py"), replacement[0], replacement[1], 1)
			f.writeFile("a.py", edited)
			f.startServer()
			f.resolveConflicts()
			head, _, _ := strings.Cut(edited, middle)
			f.assertFile("a.py", head+middle+"y = [\n    'a',\n    'c',\n    'b',\n]\n")
			f.assertUnmerged("a.py")
		})
	}
}

func TestOtherConflictsAreNamedAndLeft(t *testing.T) {
	renamed := strings.Repeat("some text\n", 9)
	files := map[string][3]string{
		"image.png": {"\x00a", "\x00b", "\x00c"}, "deleted.txt": {"a\n", "", "b\n"},
		"old.txt": {renamed, "", ""}, "ours.txt": {"", renamed, ""}, "theirs.txt": {"", "", renamed},
		".env": {"KEY=a\n", "KEY=b\n", "KEY=c\n"}, "yarn.lock": timeoutVersions,
	}
	f := newMergeFixture(t, files).startConflict("merge", "feature")
	f.startServer()
	stages := f.runGit("ls-files", "--stage")
	report := f.resolveConflicts()
	expected := map[string]string{"image.png": "binary", "deleted.txt": "deleted by us", "old.txt": "renamed", "ours.txt": "renamed",
		"theirs.txt": "renamed", ".env": "credentials", "yarn.lock": "lock file"}
	for _, file := range report.Files {
		reason := file.Reason
		if reason == "" {
			reason = file.Conflicts[0].Reason
		}
		if !strings.Contains(reason, expected[file.Path]) {
			t.Errorf("the reason for %s is %q, expected %q", file.Path, reason, expected[file.Path])
		}
	}
	if len(report.Files) != len(files) || report.HasChanges || f.runGit("ls-files", "--stage") != stages || len(f.server.GetRequests()) > 0 {
		t.Errorf("expected every file to be reported, unchanged and unsent: %+v", report)
	}
}

func TestModelAnswers(t *testing.T) {
	condition := [3]string{"if a:\n    run(x)\n", "if a:\n    run(x + y)\n", "if a:\n    run(x + z)\n"}
	for name, test := range map[string]struct {
		versions [3]string
		replies  []string
		expected string // "" if the markers stay
	}{
		"consistent side":       {timeoutVersions, []string{keepA, keepB}, "run(45)\n"},
		"position bias":         {timeoutVersions, []string{keepA, keepA}, ""},
		"added arguments":       {[3]string{"f(a)\n", "f(a, b=1)\n", "f(a, c=2)\n"}, []string{keepBoth}, "f(a, b=1, c=2)\n"},
		"both for alternatives": {timeoutVersions, []string{keepBoth}, ""},
		"extended side":         {[3]string{"a()\n", "b()\nc()\n", "b( )\n"}, []string{keepBoth}, "b()\nc()\n"},
		"unreliable rule": {[3]string{"x = {\n  'a': 1,\n  'b': 7\n}\n", "x = {\n  'a': 1,\n  'b': 7,\n  'c': 2\n}\n", "x = {\n  'a': 1,\n  'b': 7,\n  'd': 3\n}\n"},
			[]string{keepBoth}, "x = {\n  'a': 1,\n  'b': 7,\n  'c': 2,\n  'd': 3\n}\n"},
		"written":          {condition, []string{keepBoth, "```python\nif a:\n    run(x + y + z)\n```\n"}, "if a:\n    run(x + y + z)\n"},
		"unindented":       {condition, []string{keepBoth, "```\nrun(x + y + z)\n```"}, "if a:\n    run(x + y + z)\n"},
		"dropped change":   {condition, []string{keepBoth, "```\n    run(x + y)\n```"}, ""},
		"invented name":    {condition, []string{keepBoth, "```\n    run(x + y + z + w)\n```"}, ""},
		"syntax error":     {condition, []string{keepBoth, "```\n    run(x + y + z\n```"}, ""},
		"repeated markers": {condition, []string{keepBoth, "<<<<<<<\n    run(x + y + z)\n"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMergeFixture(t, map[string][3]string{"a.py": test.versions}).startConflict("merge", "feature")
			if test.expected == "" {
				test.expected = f.readFile("a.py")
			}
			f.startServer(test.replies...)
			if report := f.resolveConflicts(); report.ModelError != nil {
				t.Error(report.ModelError)
			}
			f.assertFile("a.py", test.expected)
		})
	}
}

func TestSecretsAreMasked(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	f := newMergeFixture(t, map[string][3]string{"a.py": {"run('')\n", "run('" + token + "')\n", "run(None)\n"}}).startConflict("merge", "feature")
	f.startServer(keepA, keepB)
	f.resolveConflicts()
	f.assertFile("a.py", "run('"+token+"')\n")
	if requests := strings.Join(f.server.GetRequests(), ""); strings.Contains(requests, token) {
		t.Errorf("the requests contain the token: %s", requests)
	}
}

func TestCheckSelectsCandidate(t *testing.T) {
	for name, test := range map[string]struct{ path, passing, expected, unmerged string }{
		"alternative passes": {"a.py", "run(60)\n", "run(60)\n", ""},
		"none passes":        {"a.py", "", "run(45)\n", "a.py"},
		"test file":          {"test_a.py", "run(60)\n", "run(45)\n", "test_a.py"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMergeFixture(t, map[string][3]string{test.path: timeoutVersions}).startConflict("merge", "feature")
			f.startServer(keepA, keepB)
			f.options.RunCheck = func(context.Context) (*CheckResult, error) {
				return &CheckResult{HasPassed: f.readFile(test.path) == test.passing}, nil
			}
			f.resolveConflicts()
			f.assertFile(test.path, test.expected)
			f.assertUnmerged(test.unmerged)
		})
	}
}

func TestEditDuringRequestIsKept(t *testing.T) {
	f := newMergeFixture(t, map[string][3]string{"a.py": {"f(1, 2)\n", "f(3, 2)\n", "f(1, 4)\n"}}).startConflict("merge", "feature")
	f.startServer()
	f.server.Respond = func(string) llmtest.Reply {
		f.writeFile("a.py", "edited\n")
		return llmtest.NewTextReply(keepBoth)
	}
	if _, err := ResolveConflicts(t.Context(), f.repo, f.options); err == nil {
		t.Error("expected an error about the edit")
	}
	f.assertFile("a.py", "edited\n")
	f.assertUnmerged("a.py")
}

func TestUndo(t *testing.T) {
	for name, test := range map[string]struct {
		change              func(f *mergeFixture)
		isRefused, isUndone bool
	}{
		"later edit": {func(f *mergeFixture) { f.writeFile("b.py", "edited\n") }, true, false},
		"deleted":    {func(f *mergeFixture) { os.Remove(f.repo.GetAbsolutePath("b.py")) }, true, false},
		"staged edit": {func(f *mergeFixture) {
			f.writeFile("b.py", "edited\n")
			f.runGit("add", "b.py")
			f.writeFile("b.py", mergedImports)
		}, true, false},
		"other edit": {func(f *mergeFixture) { f.writeFile("README", "edited\n") }, false, true},
		"aborted":    {func(f *mergeFixture) { f.runGit("merge", "--abort") }, false, false},
		"committed":  {func(f *mergeFixture) { f.runGit("commit", "--no-edit") }, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMergeFixture(t, map[string][3]string{"a.py": importVersions, "b.py": importVersions}).startConflict("merge", "feature")
			markers := f.readFile("a.py")
			f.resolveConflicts()
			test.change(f)
			expected := f.readFile("a.py")
			if paths, err := UndoRuns(f.repo, 1, false); (err != nil) != test.isRefused || err == nil && (paths != nil) != test.isUndone {
				t.Errorf("UndoRuns returned %q, %v", paths, err)
			}
			if test.isUndone {
				expected = markers
			}
			f.assertFile("a.py", expected)
		})
	}
}

// A panic stands for a kill: nothing after it is written.
func TestUndoAfterKillDuringCheck(t *testing.T) {
	f := newMergeFixture(t, map[string][3]string{"a.py": timeoutVersions}).startConflict("merge", "feature")
	markers := f.readFile("a.py")
	f.startServer(keepA, keepB)
	f.options.RunCheck = func(context.Context) (*CheckResult, error) {
		if f.readFile("a.py") == timeoutVersions[2] {
			panic("killed")
		}
		return &CheckResult{}, nil
	}
	func() {
		defer func() { _ = recover() }()
		f.resolveConflicts()
	}()
	f.assertFile("a.py", timeoutVersions[2])
	if _, err := UndoRuns(f.repo, 1, false); err != nil {
		t.Fatal(err)
	}
	f.assertFile("a.py", markers)
}
