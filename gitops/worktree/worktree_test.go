package worktree_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/gitops/worktree"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual(t *testing.T, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func createCheckout(t *testing.T, source *gitops.Repo, options worktree.Options) *worktree.Checkout {
	t.Helper()
	checkout, err := worktree.Create(t.Context(), source, options)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, checkout.Remove()) })
	return checkout
}

func runCommand(t *testing.T, checkout *worktree.Checkout, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = checkout.Repo.Root, append(os.Environ(), checkout.Env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return strings.TrimSpace(string(output))
}

// scanMetadata returns the size and modification time of every path under root, including the git directory.
func scanMetadata(t *testing.T, root string) map[string]string {
	t.Helper()
	metadata := map[string]string{}
	requireNoError(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			metadata[name] = fmt.Sprint(info.Size(), info.ModTime())
		}
		return err
	}))
	return metadata
}

func TestCheckoutLeavesSourceUnchanged(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			source := gittest.NewRepo(t, map[string]string{"a.txt": "first\n", "b.txt": "b\n"}, "--object-format="+format)
			for _, content := range []string{"second\n", "staged\n"} {
				gittest.RunGit(t, source, "commit", "--allow-empty", "-m", "Change")
				gittest.WriteFile(t, source, "a.txt", content)
				gittest.RunGit(t, source, "add", "a.txt")
			}
			gittest.WriteFile(t, source, "a.txt", "unstaged\n")
			gittest.RunGit(t, source, "config", "core.splitIndex", "true")
			for _, hook := range []string{"post-index-change", "post-checkout", "reference-transaction"} {
				gittest.WriteFile(t, source, ".git/hooks/"+hook, "#!/bin/sh\ntouch hook-ran\n")
				requireNoError(t, os.Chmod(source.GetAbsolutePath(".git/hooks/"+hook), 0o755))
			}
			// Git sets these variables for hooks and aliases.
			t.Setenv("GIT_DIR", source.GitDir)
			t.Setenv("GIT_INDEX_FILE", source.GetIndexPath())
			before := scanMetadata(t, source.Root)
			for revision, expected := range map[string]string{"HEAD~": "first\n", "HEAD": "second\n", "": "staged\n"} {
				checkout := createCheckout(t, source, worktree.Options{Revision: revision, Files: map[string][]byte{"b.txt": nil, "new/c.txt": []byte("c\n")}})
				assertEqual(t, gittest.ReadFile(t, checkout.Repo, "a.txt"), expected)
				assertEqual(t, gittest.RunGit(t, checkout.Repo, "ls-files"), "a.txt\nnew/c.txt")
				assertEqual(t, gittest.RunGit(t, checkout.Repo, "rev-list", "--all", "--count"), "1")
				assertEqual(t, gittest.RunGit(t, checkout.Repo, "fsck", "--unreachable"), "")
				requireNoError(t, checkout.Remove())
				if _, err := os.Stat(filepath.Dir(checkout.Repo.Root)); err == nil {
					t.Error("the temporary directory remains after Remove")
				}
			}
			if !maps.Equal(scanMetadata(t, source.Root), before) {
				t.Error("the source repository changed")
			}
		})
	}
}

func TestInvalidOptionsLeaveNoDirectory(t *testing.T) {
	source := gittest.NewRepo(t, map[string]string{"a.txt": "a\n"})
	temporaryDirectory := t.TempDir()
	t.Setenv("TMPDIR", temporaryDirectory)
	for _, options := range []worktree.Options{
		{Revision: "missing"}, {Revision: "--empty"}, {Directory: source.Root}, {Files: map[string][]byte{"../outside": {}}},
	} {
		if _, err := worktree.Create(t.Context(), source, options); err == nil {
			t.Errorf("Create(%v) returned no error", options)
		}
	}
	if entries, _ := os.ReadDir(temporaryDirectory); len(entries) > 0 {
		t.Errorf("%v remain", entries)
	}
	assertEqual(t, gittest.ReadFile(t, source, "a.txt"), "a\n")
}

func TestNodeWorkspaceResolvesToCheckout(t *testing.T) {
	gittest.RequireTool(t, "node")
	source := gittest.NewRepo(t, map[string]string{".gitignore": "node_modules/\n", "packages/own/index.js": "module.exports = 'committed'\n"})
	gittest.WriteFile(t, source, "packages/own/index.js", "module.exports = 'uncommitted'\n")
	gittest.WriteFile(t, source, "node_modules/@scope/library/index.js", "module.exports = 'library'\n")
	requireNoError(t, os.Symlink("../../packages/own", source.GetAbsolutePath("node_modules/@scope/own")))
	checkout := createCheckout(t, source, worktree.Options{Revision: "HEAD"})
	assertEqual(t, runCommand(t, checkout, "node", "-p", "require('@scope/own') + ' ' + require('@scope/library')"), "committed library")
	assertEqual(t, gittest.RunGit(t, checkout.Repo, "status", "--short"), "")
	requireNoError(t, checkout.Remove())
	assertEqual(t, gittest.ReadFile(t, source, "node_modules/@scope/library/index.js"), "module.exports = 'library'\n")
}

func TestEditableInstallResolvesToCheckout(t *testing.T) {
	gittest.RequireTool(t, "python3")
	source := gittest.NewRepo(t, map[string]string{".gitignore": ".venv/\n", "python/own.py": "value = 'committed'\n"})
	gittest.WriteFile(t, source, "python/own.py", "value = 'uncommitted'\n")
	requireNoError(t, exec.Command("python3", "-m", "venv", "--without-pip", source.GetAbsolutePath(".venv")).Run())
	sitePackages, err := fs.Glob(os.DirFS(source.Root), ".venv/lib/*/site-packages")
	requireNoError(t, err)
	gittest.WriteFile(t, source, sitePackages[0]+"/own.pth", source.GetAbsolutePath("python")+"\n")
	gittest.WriteFile(t, source, sitePackages[0]+"/library.py", "value = 'library'\n")
	before := scanMetadata(t, source.Root)
	checkout := createCheckout(t, source, worktree.Options{Revision: "HEAD"})
	assertEqual(t, runCommand(t, checkout, checkout.Repo.GetAbsolutePath(".venv/bin/python"), "-c", "import own, library; print(own.value, library.value)"), "committed library")
	assertEqual(t, gittest.RunGit(t, checkout.Repo, "status", "--short"), "")
	if !maps.Equal(scanMetadata(t, source.Root), before) {
		t.Error("the source repository changed")
	}
}
