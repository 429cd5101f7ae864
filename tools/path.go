package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
)

const maxPathBytes = 4096

// resolvePath converts inputPath, a path from the model, to a slash-separated path relative
// to the root, with symlinks resolved. It rejects paths outside the work tree, in .git or
// in another repository. The path need not exist.
func (w *Workspace) resolvePath(inputPath string) (string, error) {
	relativePath, err := w.resolvePathNoFollow(inputPath)
	if err != nil {
		return "", err
	}
	targetPath, err := w.ResolveInWorkTree(inputPath, w.GetAbsolutePath(relativePath))
	if err != nil || targetPath == relativePath {
		return targetPath, err
	}
	return w.repo.GetCanonicalSpelling(targetPath), nil
}

// resolvePathNoFollow is resolvePath, but does not follow a symlink in the last component.
func (w *Workspace) resolvePathNoFollow(inputPath string) (string, error) {
	relativePath, err := w.resolvePathAsSpelled(inputPath)
	if err != nil {
		return "", err
	}
	relativePath = w.repo.GetCanonicalSpelling(relativePath)
	return relativePath, w.checkPathAllowed(relativePath)
}

// resolvePathAsSpelled is resolvePathNoFollow, but retains the case and normalisation form of inputPath.
func (w *Workspace) resolvePathAsSpelled(inputPath string) (string, error) {
	candidatePath := strings.TrimSpace(inputPath)
	if len(candidatePath) > maxPathBytes || strings.ContainsRune(candidatePath, 0) {
		return "", errors.New("that is not a path; pass one such as src/main.go")
	}
	if w.isExistingPath(inputPath) {
		candidatePath = inputPath // an existing name may begin or end with a space, or contain a backslash
	} else {
		candidatePath = strings.ReplaceAll(candidatePath, `\`, "/")
	}
	if rootRelative := strings.TrimLeft(candidatePath, "/"); rootRelative != "" && !w.isExistingPath(candidatePath) && w.isExistingPath(rootRelative) {
		candidatePath = rootRelative // models often write a root-relative path with a leading slash
	}
	if strings.HasPrefix(candidatePath, "~/") {
		return "", newOutsideWorkTreeError(inputPath)
	}
	absolutePath := w.GetAbsolutePath(candidatePath)
	if resolved, err := filepath.EvalSymlinks(absolutePath); err == nil && resolved == w.repo.Root {
		return ".", nil
	}
	parent, err := w.ResolveInWorkTree(inputPath, filepath.Dir(absolutePath))
	if err != nil {
		return "", err
	}
	candidatePath = path.Join(parent, filepath.Base(absolutePath))
	return candidatePath, w.checkPathAllowed(candidatePath)
}

// GetAbsolutePath returns path, which is absolute or relative to the work tree root, as a clean absolute path.
func (w *Workspace) GetAbsolutePath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return w.repo.GetAbsolutePath(path)
}

func (w *Workspace) isExistingPath(path string) bool {
	_, err := os.Lstat(w.GetAbsolutePath(path))
	return err == nil
}

// ResolveInWorkTree follows every symlink in absolutePath and returns it relative to the root.
// It returns an error that names inputPath if the result is outside the work tree or not allowed.
func (w *Workspace) ResolveInWorkTree(inputPath, absolutePath string) (string, error) {
	existingPrefix, missingSuffix := absolutePath, ""
	for !w.isExistingPath(existingPrefix) && existingPrefix != filepath.Dir(existingPrefix) {
		existingPrefix, missingSuffix = filepath.Dir(existingPrefix), filepath.Join(filepath.Base(existingPrefix), missingSuffix)
	}
	resolved, err := filepath.EvalSymlinks(existingPrefix)
	if err != nil {
		return "", fmt.Errorf("%s leads through a symbolic link that is broken or loops; use another path", inputPath)
	}
	relativePath, err := filepath.Rel(w.repo.Root, filepath.Join(resolved, missingSuffix))
	if err != nil || !filepath.IsLocal(relativePath) {
		return "", newOutsideWorkTreeError(inputPath)
	}
	relativePath = filepath.ToSlash(relativePath)
	return relativePath, w.checkPathAllowed(relativePath)
}

func newOutsideWorkTreeError(inputPath string) error {
	return fmt.Errorf("%s is outside the work tree; pass a path relative to its root, such as one from list_files", inputPath)
}

// checkPathAllowed returns an error if relativePath is inside the git directory, a submodule or a nested repository.
func (w *Workspace) checkPathAllowed(relativePath string) error {
	for ancestor := relativePath; ancestor != "."; ancestor = path.Dir(ancestor) {
		absolutePath := w.GetAbsolutePath(ancestor)
		// Some file systems ignore case and trailing dots.
		if strings.EqualFold(strings.TrimRight(path.Base(ancestor), ". "), ".git") || absolutePath == w.repo.GitDir || absolutePath == w.repo.CommonDir {
			return fmt.Errorf("path %q is inside the git directory; pass a path in the work tree", relativePath)
		}
		if w.isExistingPath(ancestor+"/.git") || slices.Contains(w.getSubmodules(), ancestor) {
			return fmt.Errorf("%s is a submodule or another repository, and is not accessible; ask the user to work there", ancestor)
		}
	}
	return nil
}

// submoduleList is the result of getSubmodules, with the version of .gitmodules that it last read.
type submoduleList struct {
	fileContent string
	paths       []string
}

// getSubmodules returns the paths that .gitmodules has listed during the session. It parses the file again only if it has changed.
func (w *Workspace) getSubmodules() []string {
	if info, err := os.Lstat(w.GetAbsolutePath(".gitmodules")); err != nil || !info.Mode().IsRegular() {
		return w.submodules.paths
	}
	if content, _ := os.ReadFile(w.GetAbsolutePath(".gitmodules")); string(content) != w.submodules.fileContent {
		paths := slices.Concat(w.submodules.paths, w.findSubmodules()) // a command must not unprotect a submodule by editing the file
		w.submodules = submoduleList{string(content), slices.Compact(slices.Sorted(slices.Values(paths)))}
	}
	return w.submodules.paths
}

func (w *Workspace) findSubmodules() []string {
	entries, _ := w.repo.RunGit("config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`) // fails if there is no match
	var paths []string
	for _, entry := range gitops.SplitRecords(entries) {
		if _, name, found := strings.Cut(entry, "\n"); found && filepath.IsLocal(name) {
			paths = append(paths, path.Clean(name))
		}
	}
	return paths
}

// wrapFileError rewords a file system error for the model, without absolute paths.
func (w *Workspace) wrapFileError(relativePath string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return w.newNotFoundError(relativePath)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("cannot use %s: %w; try another path, or tell the user", relativePath, err)
}
