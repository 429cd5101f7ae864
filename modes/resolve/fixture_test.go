package resolve

import (
	"context"
	"errors"
	"os"
	"testing"

	"miniclaude/agent/llm"
	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

// mergeFixture is a repository with the branches main (ours) and feature (theirs).
type mergeFixture struct {
	*testing.T
	repo    *gitops.Repo
	server  *llmtest.Server // nil if the server is down
	options Options
}

// newMergeFixture commits the base, ours and theirs version of each file. An empty version is an absent file.
func newMergeFixture(t *testing.T, files map[string][3]string, config ...string) *mergeFixture {
	f := &mergeFixture{T: t, repo: gittest.NewRepo(t, map[string]string{"README": "text\n"})}
	for i := 0; i < len(config); i += 2 {
		f.runGit("config", config[i], config[i+1])
	}
	commitVersion := func(version int, subject string) {
		for path, versions := range files {
			if os.Remove(f.repo.GetAbsolutePath(path)); versions[version] != "" {
				f.writeFile(path, versions[version])
			}
		}
		f.runGit("add", "--all")
		f.runGit("commit", "--quiet", "--allow-empty", "-m", subject)
	}
	commitVersion(0, "Base subject")
	f.runGit("checkout", "--quiet", "-b", "feature")
	commitVersion(2, "Feature subject")
	f.runGit("checkout", "--quiet", "main")
	commitVersion(1, "Main subject")
	f.options = Options{
		StartProgress: func(string) func() { return func() {} },
		RunCheck:      func(context.Context) (*CheckResult, error) { return nil, nil },
		OpenModel: func(context.Context) (*llm.Model, error) {
			if f.server == nil {
				return nil, errors.New("connection refused")
			}
			return f.server.OpenModel(t), nil
		},
	}
	return f
}

func (f *mergeFixture) runGit(args ...string) string { return gittest.RunGit(f, f.repo, args...) }

func (f *mergeFixture) readFile(path string) string { return gittest.ReadFile(f, f.repo, path) }

func (f *mergeFixture) writeFile(path, content string) { gittest.WriteFile(f, f.repo, path, content) }

// startConflict runs a git command that must stop on a conflict.
func (f *mergeFixture) startConflict(args ...string) *mergeFixture {
	f.Helper()
	if _, err := f.repo.RunGit(args...); err == nil || f.runGit("ls-files", "--unmerged") == "" {
		f.Fatalf("git %v did not stop on a conflict: %v", args, err)
	}
	return f
}

func (f *mergeFixture) startServer(contents ...string) {
	var script []llmtest.Reply
	for _, content := range contents {
		script = append(script, llmtest.NewTextReply(content))
	}
	f.server = llmtest.New(f, script...)
}

func (f *mergeFixture) resolveConflicts() Report {
	f.Helper()
	report, err := ResolveConflicts(f.Context(), f.repo, f.options)
	if err != nil {
		f.Fatal(err)
	}
	return report
}

func (f *mergeFixture) assertFile(path, expected string) {
	f.Helper()
	if actual := f.readFile(path); actual != expected {
		f.Errorf("%s is\n%q\nexpected\n%q", path, actual, expected)
	}
}

func (f *mergeFixture) assertUnmerged(expected string) {
	f.Helper()
	if actual := f.runGit("diff", "--name-only", "--diff-filter=U"); actual != expected {
		f.Errorf("the unmerged paths are %q, expected %q", actual, expected)
	}
}

// resolveAndUndo asserts that path resolves to expected, and that undo restores the file and the index.
func (f *mergeFixture) resolveAndUndo(path, expected string) {
	f.Helper()
	markers, stages, operation := f.readFile(path), f.runGit("ls-files", "--stage"), f.repo.GetOperationInProgress()
	f.resolveConflicts()
	f.assertFile(path, expected)
	f.assertUnmerged("")
	if actual := f.repo.GetOperationInProgress(); actual != operation {
		f.Errorf("the operation in progress is %q, expected %q", actual, operation)
	}
	if paths, err := UndoRuns(gittest.OpenRepo(f, f.repo.Root), 1, false); err != nil || len(paths) != 1 {
		f.Fatalf("UndoRuns returned %q, %v", paths, err)
	}
	f.assertFile(path, markers)
	if actual := f.runGit("ls-files", "--stage"); actual != stages {
		f.Errorf("after undo the index is\n%s\nexpected\n%s", actual, stages)
	}
}
