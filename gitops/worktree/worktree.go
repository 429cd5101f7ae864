// Package worktree creates scratch checkouts of a commit or of the index. Unlike git worktree add,
// it writes nothing to the source repository and runs none of its hooks.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"miniclaude/gitops"
)

// Options selects the content and the location of a Checkout.
type Options struct {
	// Revision is the commit or tree to check out. "" is the index.
	Revision string
	// Files replaces files of Revision, by slash-separated path. A nil value deletes the file.
	Files map[string][]byte
	// Directory must not exist. "" creates a temporary directory.
	Directory string
}

// Checkout is an independent repository whose only commit contains the checked-out files. It shares no
// history, objects or configuration with its source. Submodules are empty directories.
type Checkout struct {
	Repo *gitops.Repo
	// Env must be added to the environment of commands that run in Repo.Root.
	// It makes an editable Python install resolve to this checkout.
	Env []string
	// ReadOnlyPaths are the paths of the source that commands can reach through the links to its
	// dependencies. Only a sandbox can enforce that they are not written.
	ReadOnlyPaths []string

	directory string
}

// Create checks out options.Revision of source and links its ignored dependency directories.
// The caller must call Remove.
func Create(ctx context.Context, source *gitops.Repo, options Options) (*Checkout, error) {
	if !source.IsRepository() {
		return nil, fmt.Errorf("cannot check out %s: it is not a git repository", source.Root)
	}
	checkout := &Checkout{directory: options.Directory, ReadOnlyPaths: []string{source.Root}}
	var err error
	root := options.Directory
	if root == "" {
		checkout.directory, err = os.MkdirTemp("", "miniclaude-checkout-")
		root = filepath.Join(checkout.directory, filepath.Base(source.Root)) // some tools derive the project name from it
	}
	if err == nil {
		err = os.Mkdir(root, 0o700)
	}
	if err != nil {
		return nil, err
	}
	if err := checkout.populateDirectory(ctx, source, root, options); err != nil {
		return nil, errors.Join(err, ctx.Err(), checkout.Remove())
	}
	return checkout, nil
}

// Remove deletes the checkout. It does not follow the links to the source's dependencies.
func (c *Checkout) Remove() error {
	if c.Repo != nil {
		c.Repo.Close()
	}
	if os.RemoveAll(c.directory) == nil {
		return nil
	}
	// A test may have left a directory without write permission. RemoveAll reports what remains.
	_ = filepath.WalkDir(c.directory, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(c.directory)
}

// WriteFiles writes files to the work tree of the checkout and keeps their modes. A nil value deletes the file.
// A path that leaves the checkout, also through a symlink, is an error.
func (c *Checkout) WriteFiles(files map[string][]byte) error {
	root, err := os.OpenRoot(c.Repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if content == nil {
			err = root.RemoveAll(name)
		} else if err = root.MkdirAll(path.Dir(name), 0o755); err == nil {
			err = root.WriteFile(name, content, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Checkout) populateDirectory(ctx context.Context, source *gitops.Repo, root string, options Options) error {
	objectFormat, err := source.RunGit("rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	if c.Repo, err = gitops.InitIsolated(root, objectFormat); err != nil {
		return err
	}
	if err := exportFiles(ctx, source, options.Revision, c.Repo); err != nil {
		return err
	}
	if err := c.WriteFiles(options.Files); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"-c", "core.autocrlf=false", "-c", "core.safecrlf=false", "-c", "core.looseCompression=0", "add", "--all", "--force"},
		{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false",
			"commit", "--quiet", "--no-gpg-sign", "--allow-empty", "--message", "Start"},
	} {
		if _, err := gitops.CaptureOutput(newHooklessCommand(ctx, c.Repo, args...)); err != nil {
			return err
		}
	}
	return c.linkDependencies(ctx, source)
}

// exportFiles writes the files of revision to the work tree of target, with the filters of source.
func exportFiles(ctx context.Context, source *gitops.Repo, revision string, target *gitops.Repo) error {
	checkoutCommand := newHooklessCommand(ctx, source, "checkout-index", "--all", "--ignore-skip-worktree-bits", "--prefix="+filepath.ToSlash(target.Root)+"/")
	if revision != "" {
		indexPath := filepath.Join(target.GitDir, "source-index")
		defer os.Remove(indexPath)
		readCommand := newHooklessCommand(ctx, source, "read-tree", "--end-of-options", revision)
		readCommand.Env = append(readCommand.Env, "GIT_INDEX_FILE="+indexPath)
		if _, err := gitops.CaptureOutput(readCommand); err != nil {
			return fmt.Errorf("cannot check out %q: %w", revision, err)
		}
		checkoutCommand.Env = readCommand.Env
	}
	_, err := gitops.CaptureOutput(checkoutCommand)
	return err
}

// newHooklessCommand returns a git command that runs no hook and writes no shared index file.
func newHooklessCommand(ctx context.Context, repo *gitops.Repo, args ...string) *exec.Cmd {
	return repo.NewCommand(ctx, append([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false",
		"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"}, args...)...)
}
