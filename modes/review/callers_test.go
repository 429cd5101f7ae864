package review

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

// visitTargets applies files to the work tree, where "" deletes a file, and calls visit with
// that change as an uncommitted, a staged and a committed one.
func visitTargets(t *testing.T, repo *gitops.Repo, files map[string]string, visit func(t *testing.T, target Target)) {
	for name, content := range files {
		if gittest.WriteFile(t, repo, name, content); content == "" {
			if err := os.Remove(repo.GetAbsolutePath(name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Run("uncommitted", func(t *testing.T) { visit(t, Target{base: resolveCommit(repo, "HEAD")}) })
	gittest.RunGit(t, repo, "add", "--all")
	for name := range files {
		gittest.WriteFile(t, repo, name, "an unstaged edit\n")
	}
	repo.Close() // git cat-file reads the index once
	t.Run("staged", func(t *testing.T) { visit(t, NewStagedTarget(repo)) })
	gittest.RunGit(t, repo, "commit", "-q", "-m", "Change")
	t.Run("committed", func(t *testing.T) {
		visit(t, Target{base: resolveCommit(repo, "HEAD^"), tip: resolveCommit(repo, "HEAD")})
	})
}

// In the archive, a line with the prefix "-" is only in the old version, and one with "+" only in the
// new. The lines that must have a finding end with BROKEN.
func TestBrokenCallers(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/callers.txtar")
	if err != nil {
		t.Fatal(err)
	}
	before, after := map[string]string{}, map[string]string{}
	var expected []string
	for _, file := range archive.Files {
		after[file.Name] = ""
		for line := range strings.Lines(string(file.Data)) {
			if line[0] != '+' {
				before[file.Name] += strings.TrimPrefix(line, "-")
			}
			if line[0] != '-' {
				after[file.Name] += strings.TrimPrefix(line, "+")
			}
			if strings.HasSuffix(line, "BROKEN\n") {
				expected = append(expected, fmt.Sprintf("%s:%d %s", file.Name, strings.Count(after[file.Name], "\n"), RuleCaller))
			}
		}
	}
	maps.DeleteFunc(after, func(name, content string) bool { return before[name] == content })
	repo := gittest.NewRepo(t, before)
	visitTargets(t, repo, after, func(t *testing.T, target Target) {
		r := runChecksOnTarget(t, repo, target)
		if err := r.CheckCallers(t.Context()); err != nil {
			t.Fatal(err)
		}
		var actual []string
		for _, f := range r.Findings {
			actual = append(actual, fmt.Sprintf("%s:%d %s", f.Path, f.Line, f.Rule))
			if !slices.Contains(expected, actual[len(actual)-1]) {
				t.Errorf("false finding: %+v", f)
			}
		}
		for _, location := range expected {
			if !slices.Contains(actual, location) {
				t.Errorf("missing finding: %s", location)
			}
		}
	})
}
