// Package gittest creates real git repositories for tests.
package gittest

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"miniclaude/gitops"
)

// isolateGitEnvironment disables the global and system git configuration for the test process,
// and unsets the repository variables inherited when a git hook runs the tests.
var isolateGitEnvironment = sync.OnceFunc(func() {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		os.Unsetenv(name)
	}
})

// NewRepo creates a repository on branch main with files committed. If files is empty, main is unborn.
// initArgs are further options for git init.
func NewRepo(t testing.TB, files map[string]string, initArgs ...string) *gitops.Repo {
	t.Helper()
	if os.Getenv("GIT_CONFIG_NOSYSTEM") == "" {
		isolateGitEnvironment()
	}
	directory := &gitops.Repo{Root: t.TempDir()}
	RunGit(t, directory, append([]string{"init", "-q", "--template=", "-b", "main"}, initArgs...)...)
	r := OpenRepo(t, directory.Root)
	config, err := os.OpenFile(filepath.Join(r.GitDir, "config"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer config.Close()
	if _, err := config.WriteString("[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"); err != nil {
		t.Fatal(err)
	}
	for path, content := range files {
		WriteFile(t, r, path, content)
	}
	if len(files) > 0 {
		RunGit(t, r, "add", "--all")
		RunGit(t, r, "commit", "-q", "--allow-empty", "-m", "Start")
	}
	return r
}

// OpenRepo opens the repository at dir and closes it during test cleanup.
func OpenRepo(t testing.TB, dir string) *gitops.Repo {
	t.Helper()
	r, err := gitops.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// WriteFile writes content to path in the work tree, creating parent directories.
func WriteFile(t testing.TB, r *gitops.Repo, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(r.GetAbsolutePath(path)), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(r.GetAbsolutePath(path), []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns the content of path in the work tree.
func ReadFile(t testing.TB, r *gitops.Repo, path string) string {
	t.Helper()
	data, err := os.ReadFile(r.GetAbsolutePath(path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// RunGit runs git with args and returns its stdout. It fails the test on error.
func RunGit(t testing.TB, r *gitops.Repo, args ...string) string {
	t.Helper()
	out, err := r.RunGit(args...)
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return out
}
