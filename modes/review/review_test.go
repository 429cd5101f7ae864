package review

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

const (
	secretToken  = "ghp_" + "x7Kq2mV9bN4cR8tY1wZ5aD3fG6hJ0lPsE2uI"
	conflictText = "<<<<<<<" + " ours\na\n=======\nb\n>>>>>>>" + " theirs\n"
)

func commitFiles(t testing.TB, repo *gitops.Repo, message string, files map[string]string) {
	t.Helper()
	for path, content := range files {
		gittest.WriteFile(t, repo, path, content)
	}
	gittest.RunGit(t, repo, "add", "--all")
	gittest.RunGit(t, repo, "commit", "-q", "-m", message)
}

func runChecksOnRange(t testing.TB, repo *gitops.Repo, spec string) *Review {
	t.Helper()
	target, err := ResolveRangeTarget(repo, spec)
	if err != nil {
		t.Fatal(err)
	}
	return runChecksOnTarget(t, repo, target)
}

func runChecksOnTarget(t testing.TB, repo *gitops.Repo, target Target) *Review {
	t.Helper()
	r, err := RunStaticChecks(t.Context(), repo, target)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func assertFindings(t *testing.T, r *Review, expected ...string) {
	t.Helper()
	var actual []string
	for _, f := range r.Findings {
		actual = append(actual, fmt.Sprintf("%s:%d %s", f.Path, f.Line, f.Rule))
	}
	if slices.Sort(actual); !slices.Equal(actual, slices.Sorted(slices.Values(expected))) {
		t.Errorf("findings = %q, expected %q", actual, expected)
	}
}

func TestResolveRangeTarget(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"root": "root\n"})
	gittest.RunGit(t, repo, "tag", "-a", "v1", "-m", "v1")
	gittest.RunGit(t, repo, "switch", "-qc", "topic")
	commitFiles(t, repo, "One", map[string]string{"one": "1\n"})
	commitFiles(t, repo, "Two", map[string]string{"two": "2\n"})
	gittest.RunGit(t, repo, "switch", "-q", "--orphan", "alone")
	commitFiles(t, repo, "Alone", map[string]string{"apart": "a\n"})
	gittest.RunGit(t, repo, "switch", "-q", "main")
	commitFiles(t, repo, "Newer", map[string]string{"root": "newer\n"})
	gittest.RunGit(t, repo, "switch", "-qc", "merged")
	gittest.RunGit(t, repo, "merge", "-q", "--no-edit", "topic")
	gittest.RunGit(t, repo, "switch", "-q", "topic")
	for spec, expected := range map[string]string{
		"HEAD": "two", "HEAD~2..": "one two", "main..": "one two", "main...": "one two", "...main": "root", "v1": "root", "v1..topic~": "one",
		"HEAD^!": "two", "merged": "one two", "merged^-": "one two", "merged^!": "one two", ":/One": "one", "main...alone": "apart", "HEAD..": "",
	} {
		var actual []string
		for _, f := range runChecksOnRange(t, repo, spec).files {
			actual = append(actual, f.path)
		}
		if strings.Join(actual, " ") != expected {
			t.Errorf("%s reviews %q, expected %q", spec, actual, expected)
		}
	}
	for _, spec := range []string{"", "nope", "nope..", "--output=x", "HEAD:one", "HEAD^{tree}", "^HEAD", "one", "HEAD~9.."} {
		if _, err := ResolveRangeTarget(repo, spec); err == nil {
			t.Errorf("expected an error for range %q", spec)
		}
	}
}

func TestShallowCloneBoundaryIsNotTreatedAsRootCommit(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"old": conflictText})
	commitFiles(t, repo, "Second", map[string]string{"a": "a\n"})
	gittest.WriteFile(t, repo, ".git/shallow", gittest.RunGit(t, repo, "rev-parse", "HEAD")+"\n")
	if _, err := ResolveRangeTarget(repo, "HEAD"); err == nil || !strings.Contains(err.Error(), "shallow") {
		t.Errorf("err = %v", err)
	}
	assertFindings(t, runChecksOnTarget(t, repo, NewPreCommitTarget(repo, true)))
}

func TestOnlyUnknownPathsAreRejected(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"gone": "a\n", "same": "b\n"})
	gittest.RunGit(t, repo, "mv", "gone", "passing")
	commitFiles(t, repo, "Move", nil)
	gittest.RunGit(t, repo, "mv", "passing", "last")
	commitFiles(t, repo, "Move again", nil)
	gittest.WriteFile(t, repo, "untracked", "c\n")
	target, _ := ResolveRangeTarget(repo, "HEAD~")
	target.Paths = []string{"gone", "passing", "same", "untracked", "s*", "."}
	runChecksOnTarget(t, repo, target)
	target.Paths = []string{"passing", "pasing"}
	if _, err := RunStaticChecks(t.Context(), repo, target); !errors.Is(err, ErrNoSuchPath) {
		t.Errorf("err = %v", err)
	}
}

func TestDefaultTarget(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a": "a\n"})
	if _, err := ResolveDefaultTarget(repo, nil); !errors.Is(err, ErrNoTarget) {
		t.Fatalf("clean branch with no upstream: err = %v, expected ErrNoTarget", err)
	}
	gittest.RunGit(t, repo, "switch", "-q", "--track", "-c", "topic", "main")
	commitFiles(t, repo, "Committed", map[string]string{"b": conflictText})
	for _, expected := range []string{"b:1 conflict-marker", "new:1 conflict-marker"} {
		target, err := ResolveDefaultTarget(repo, nil)
		if err != nil {
			t.Fatal(err)
		}
		assertFindings(t, runChecksOnTarget(t, repo, target), expected)
		gittest.WriteFile(t, repo, "new", conflictText)
	}
}

func TestStaticChecks(t *testing.T) {
	keyLine := strings.Repeat("MIIEvQ7x", 8) + "\n"
	formatKey := func(body string) string {
		return "-----BEGIN RSA " + "PRIVATE KEY-----\n" + keyLine + body + "-----END RSA " + "PRIVATE KEY-----\n"
	}
	repo := gittest.NewRepo(t, map[string]string{
		"old.txt": secretToken + "\n", "good.go": "package a\n", "broken.json": "{\n", "key.txt": formatKey(keyLine),
		".gitattributes": "hidden.txt -diff\nallowed.json mc-allow\n",
	})
	utf16 := "\xff\xfe" + strings.Join(strings.Split("a\r\n"+secretToken+"\r\n", ""), "\x00") + "\x00"
	commitFiles(t, repo, "Change", map[string]string{
		"old.txt": secretToken + "\nmore\n", "good.go": "package a\n\nfunc {\n", "broken.json": "{\n[\n", "key.txt": formatKey("QUJD" + keyLine),
		"plain.txt": "a\n" + secretToken + "\n", "windows.txt": "\ufeffa\r\n" + secretToken + "\r\n", "utf16.txt": utf16, "hidden.txt": "a\n" + secretToken,
		"marked.py": "key = '" + secretToken + "'  # mc:allow\n", "allowed.json": `"` + secretToken + `"`,
		"merge.go": "package a\n" + conflictText, "yarn.lock": strings.ReplaceAll(conflictText, "\n", "\r\n"), "title.md": "Heading\n=======\n",
		"big.bin": strings.Repeat("\x00", 6<<20),
	})
	r := runChecksOnRange(t, repo, "HEAD")
	assertFindings(t, r, "good.go:3 syntax", "key.txt:1 secret", "plain.txt:2 secret", "windows.txt:2 secret", "utf16.txt:2 secret", "hidden.txt:2 secret",
		"merge.go:2 conflict-marker", "yarn.lock:1 conflict-marker", "big.bin:1 huge-file")
	retainedText := fmt.Sprint(r.Report)
	for _, f := range r.files {
		retainedText += fmt.Sprint(f.lines, f.changes)
	}
	if strings.Contains(retainedText, secretToken[4:]) || strings.Contains(retainedText, keyLine[:20]) {
		t.Errorf("a secret is not masked in %s", retainedText)
	}
}

func TestSkippedFilesAreCounted(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"gone": "gone\n", "old name": "same\n", "ends": "a\nb\n", ".gitattributes": "made.c linguist-generated\n"})
	gittest.RunGit(t, repo, "rm", "-q", "gone")
	gittest.RunGit(t, repo, "mv", "old name", "new name")
	commitFiles(t, repo, "Change", map[string]string{
		"go.sum": "x\n", "vendor/a.go": "package a\n", "a.png": "\x00\x01", "made.c": "x\n", ".env": "A=1\n", "ends": "a\r\nb\r\n",
		"b.go": "// Code generated by x. DO NOT EDIT.\npackage b\n",
	})
	gittest.RunGit(t, repo, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",module")
	gittest.RunGit(t, repo, "commit", "-q", "--amend", "--no-edit")
	r := runChecksOnRange(t, repo, "HEAD")
	actual := map[string]string{}
	for _, skipped := range r.Skipped {
		actual[skipped.Path] = skipped.Reason
	}
	for path, expected := range map[string]string{
		"gone": "deleted", "new name": "no changed lines", "go.sum": "lock file", "vendor/a.go": "vendored", "a.png": "binary",
		"made.c": "generated", "b.go": "generated", ".env": "credentials", "module": "link or submodule",
	} {
		if actual[path] != expected {
			t.Errorf("%s was skipped as %q, expected %q", path, actual[path], expected)
		}
	}
	if r.NeedsModel() || len(r.Unreviewed) > 0 {
		t.Errorf("files awaiting the model: %v; unreviewed: %v", r.files, r.Unreviewed)
	}
}

func TestUnusualFileNamesAndDiffSettings(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these file names are invalid on Windows")
	}
	body := strings.Repeat("unchanged\n\n", 20)
	repo := gittest.NewRepo(t, map[string]string{"from \"here\"": body, "kind": "file\n", ".gitattributes": "* diff=mangle\n"})
	gittest.RunGit(t, repo, "mv", "from \"here\"", "to there")
	files := map[string]string{"to there": body + conflictText}
	expected := []string{"to there:41 conflict-marker"}
	for _, name := range []string{"a b/c d", "naïve 文件", "tab\there", "line\nbreak", "-dash", ":colon", "back\\slash", "'q'", "trailing ", "\x1b[31m"} {
		files[name], expected = conflictText, append(expected, name+":1 conflict-marker")
	}
	if err := errors.Join(os.Remove(repo.GetAbsolutePath("kind")), os.Symlink("nowhere", repo.GetAbsolutePath("kind"))); err != nil {
		t.Fatal(err)
	}
	commitFiles(t, repo, "Odd", files)
	for _, setting := range []string{
		"diff.noprefix=true", "diff.mnemonicPrefix=true", "diff.external=false", "diff.renames=false", "diff.context=9", "color.ui=always",
		"core.quotePath=false", "diff.suppressBlankEmpty=true", "diff.mangle.textconv=false", "diff.mangle.command=false", "diff.interHunkContext=5",
	} {
		key, value, _ := strings.Cut(setting, "=")
		gittest.RunGit(t, repo, "config", key, value)
	}
	assertFindings(t, runChecksOnRange(t, repo, "HEAD"), expected...)
	t.Setenv("GIT_DIFF_OPTS", "--unified=2")
	assertFindings(t, runChecksOnRange(t, repo, "HEAD"), expected...)
}

func TestEachTargetReadsItsOwnVersion(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a": "a\n"})
	commitFiles(t, repo, "Second", map[string]string{"a": "a\n" + conflictText})
	gittest.WriteFile(t, repo, "a", "a\n"+conflictText+secretToken+"\n")
	gittest.RunGit(t, repo, "add", "a")
	gittest.WriteFile(t, repo, "a", secretToken+"\n")
	index := gittest.ReadFile(t, repo, ".git/index")

	assertFindings(t, runChecksOnRange(t, repo, "HEAD"), "a:2 conflict-marker")
	assertFindings(t, runChecksOnTarget(t, repo, NewStagedTarget(repo)), "a:7 secret")
	assertFindings(t, runChecksOnTarget(t, repo, NewPreCommitTarget(repo, true)), "a:2 conflict-marker", "a:7 secret")
	uncommitted, err := ResolveDefaultTarget(repo, nil)
	if err != nil {
		t.Fatal(err)
	}
	assertFindings(t, runChecksOnTarget(t, repo, uncommitted), "a:1 secret")
	if gittest.ReadFile(t, repo, ".git/index") != index {
		t.Error("the index was rewritten")
	}
}

func TestPreCommitTargetSkipsFilesFromMergedParent(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a": "a\n"})
	gittest.RunGit(t, repo, "switch", "-qc", "topic")
	commitFiles(t, repo, "Theirs", map[string]string{"a": "theirs\n", "known": secretToken + "\n"})
	gittest.RunGit(t, repo, "switch", "-q", "main")
	commitFiles(t, repo, "Ours", map[string]string{"a": "ours\n"})
	if _, err := repo.RunGit("merge", "topic"); err == nil {
		t.Fatal("the merge had no conflict")
	}
	if r := runChecksOnTarget(t, repo, NewStagedTarget(repo)); len(r.Unreviewed) != 1 || r.Unreviewed[0].Path != "a" {
		t.Errorf("unreviewed = %v, expected the unmerged file", r.Unreviewed)
	}
	gittest.RunGit(t, repo, "add", "a")
	assertFindings(t, runChecksOnTarget(t, repo, NewPreCommitTarget(repo, false)), "a:1 conflict-marker")
}

// BenchmarkCommitChecks measures the pre-commit checks on a five-file commit.
func BenchmarkCommitChecks(b *testing.B) {
	files := map[string]string{}
	for i := range 200 {
		files[fmt.Sprintf("f%d.go", i)] = "package a\n" + strings.Repeat("func f() int { return 1 }\n", 300)
	}
	repo := gittest.NewRepo(b, files)
	for i := range 5 {
		gittest.WriteFile(b, repo, fmt.Sprintf("f%d.go", i), files["f0.go"]+"var a = 1\n")
	}
	gittest.RunGit(b, repo, "add", "--all")
	for b.Loop() {
		runChecksOnTarget(b, repo, NewPreCommitTarget(repo, false))
		repo.Close()
	}
}
