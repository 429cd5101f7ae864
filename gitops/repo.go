// Package gitops wraps git plumbing: it discovers the repository, runs the git executable
// with network access disabled, and builds objects in memory.
package gitops

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Repo is a work tree or a non-repository directory. It is safe for concurrent use.
type Repo struct {
	ObjectFormat

	Root      string // the top level of the work tree, or the non-repository directory
	GitDir    string // "" in a non-repository directory
	CommonDir string // the git directory shared by linked work trees
	Prefix    string // the current directory relative to Root: "" or "a/b/"

	locationEnv  []string // GIT_DIR and related variables, with absolute paths
	isIsolated   bool     // git's repository-local environment variables describe another repository
	objectReader catFileProcess
	ownerLock    *os.File // held by this process alone, so the OS releases it when the process is killed
	lock         *os.File // inherited by git write commands, so the OS releases it when they too have exited
}

// Open discovers the repository that contains dir. It also accepts a non-repository directory.
func Open(dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	r := &Repo{Root: dir}
	out, err := r.RunGit("rev-parse", "--path-format=absolute", "--show-object-format",
		"--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("git is not on the PATH: install git 2.39 or later")
	case err != nil && strings.Contains(err.Error(), "not a git repository (or any"):
		return r, nil
	case err != nil && strings.Contains(err.Error(), "must be run in a work tree"):
		return nil, fmt.Errorf("%s is inside a git directory: run this in a work tree", dir)
	case err != nil:
		return nil, err
	}
	lines := strings.Split(out, "\n")
	if len(lines) != 5 {
		return nil, fmt.Errorf("cannot locate the repository of %q: git 2.39 or later is required, and directory names must not contain newlines", dir)
	}
	if r.isSHA256 = lines[0] == "sha256"; !r.isSHA256 && lines[0] != "sha1" {
		return nil, fmt.Errorf("this repository has the object format %q, and only sha1 and sha256 are supported: upgrade git mc", lines[0])
	}
	r.Root, r.GitDir, r.CommonDir = filepath.Clean(lines[1]), filepath.Clean(lines[2]), filepath.Clean(lines[3])
	r.Prefix = lines[4]
	if os.Getenv("GIT_DIR") != "" || os.Getenv("GIT_WORK_TREE") != "" {
		r.locationEnv = []string{"GIT_DIR=" + r.GitDir, "GIT_WORK_TREE=" + r.Root}
	}
	return r, nil
}

// InitIsolated creates a repository with objectFormat, sha1 or sha256, in the existing directory dir.
// Its commands ignore GIT_DIR, GIT_INDEX_FILE and related variables, which git sets for hooks and aliases.
func InitIsolated(dir, objectFormat string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	r := &Repo{Root: dir, GitDir: filepath.Join(dir, ".git"), CommonDir: filepath.Join(dir, ".git"), isIsolated: true}
	r.isSHA256 = objectFormat == "sha256"
	_, err = r.RunGit("init", "--quiet", "--template=", "--object-format="+objectFormat)
	return r, err
}

// IsRepository returns false for a non-repository directory.
func (r *Repo) IsRepository() bool { return r.GitDir != "" }

// Close stops the git cat-file process. The Repo remains usable.
func (r *Repo) Close() {
	r.objectReader.Lock()
	defer r.objectReader.Unlock()
	r.objectReader.stopProcess()
}

// GetAbsolutePath converts a slash-separated path relative to Root to an absolute OS path.
func (r *Repo) GetAbsolutePath(path string) string {
	return filepath.Join(r.Root, filepath.FromSlash(path))
}

// GetHooksDirectory returns git's hooks directory, honouring core.hooksPath.
func (r *Repo) GetHooksDirectory() (string, error) {
	dir, err := r.RunGit("rev-parse", "--path-format=absolute", "--git-path", "hooks")
	return filepath.FromSlash(dir), err
}

// FormatRelativePath converts path, relative to the work tree root, to a path relative to the directory prefix.
func FormatRelativePath(prefix, path string) string {
	if suffix, ok := strings.CutPrefix(path, prefix); ok && (suffix != "" || prefix == "") {
		return suffix
	}
	if relative, err := filepath.Rel(prefix, path); path != "" && err == nil {
		return filepath.ToSlash(relative)
	}
	return path
}
