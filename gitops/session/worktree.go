package session

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
)

func isInsideWorkTree(name string) bool {
	return filepath.IsLocal(name) && !slices.ContainsFunc(strings.Split(filepath.ToSlash(name), "/"), func(part string) bool {
		return part == ".." || strings.EqualFold(part, ".git")
	})
}

// iterateParentDirectories yields the parent directories of name, nearest first.
func iterateParentDirectories(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != "." && yield(dir); dir = path.Dir(dir) {
		}
	}
}

// findBlockingParent returns the outermost parent path of name that is a file or symlink, or "".
func findBlockingParent(r *gitops.Repo, name string) string {
	blocker := ""
	for dir := range iterateParentDirectories(name) {
		if info, err := os.Lstat(r.GetAbsolutePath(dir)); err == nil && !info.IsDir() {
			blocker = dir
		}
	}
	return blocker
}

// openFile opens the content that git would store for name: a regular file or a symlink's target.
// For any other file type the reader is nil. file.Blob is not set.
func openFile(r *gitops.Repo, name string) (content io.ReadCloser, size int64, file File, err error) {
	if findBlockingParent(r, name) != "" {
		return nil, 0, File{}, nil
	}
	info, err := os.Lstat(r.GetAbsolutePath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, File{}, nil
	case err != nil:
		return nil, 0, File{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(r.GetAbsolutePath(name))
		return io.NopCloser(strings.NewReader(target)), int64(len(target)), File{Link: true}, err
	case !info.Mode().IsRegular():
		return nil, 0, File{}, nil
	}
	content, err = os.Open(r.GetAbsolutePath(name))
	return content, info.Size(), File{Perm: info.Mode().Perm()}, err
}

// readFile hashes a file without storing it, and copies its content to copyTo.
func readFile(r *gitops.Repo, name string, copyTo io.Writer) (File, error) {
	content, size, file, err := openFile(r, name)
	if content == nil || err != nil {
		return File{}, err
	}
	defer content.Close()
	hasher := r.NewBlobHasher(size)
	if _, err := io.CopyN(io.MultiWriter(hasher, copyTo), content, size); errors.Is(err, io.EOF) {
		return File{}, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is being written to: try again")}
	} else if err != nil {
		return File{}, err
	}
	file.Blob = hasher.GetID()
	return file, nil
}

// findBlockingPath returns a path that writing name would destroy, or "". It ignores paths for which isBeingRemoved is true.
func findBlockingPath(r *gitops.Repo, name string, isBeingRemoved func(string) bool) string {
	if blocker := findBlockingParent(r, name); blocker != "" {
		if isBeingRemoved(blocker) {
			return ""
		}
		return blocker
	}
	found := ""
	_ = filepath.WalkDir(r.GetAbsolutePath(name), func(absolutePath string, entry fs.DirEntry, err error) error { // the callback sets found
		if errors.Is(err, fs.ErrNotExist) || err == nil && entry.IsDir() {
			return nil
		}
		inner := name + filepath.ToSlash(strings.TrimPrefix(absolutePath, r.GetAbsolutePath(name)))
		if err == nil && (isBeingRemoved(inner) || inner == name && entry.Type()&^fs.ModeSymlink == 0) {
			return nil
		}
		found = inner
		return fs.SkipAll
	})
	return found
}

// writeFile replaces a file atomically. The caller must have checked findBlockingPath.
func writeFile(t *transaction, name string, file File) error {
	target := t.session.repo.GetAbsolutePath(name)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(target), gitops.TempFileName)
	os.Remove(temporary)
	defer os.Remove(temporary)
	if err := createFile(t, temporary, file); err != nil {
		return err
	}
	removeEmptyDirectories(target)
	return os.Rename(temporary, target)
}

func createFile(t *transaction, absolutePath string, file File) error {
	if file.Link {
		var target strings.Builder
		if err := t.copyStoredContent(&target, file.Blob); err != nil {
			return err
		}
		return os.Symlink(target.String(), absolutePath)
	}
	out, err := os.OpenFile(absolutePath, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(t.copyStoredContent(out, file.Blob), out.Chmod(file.Perm), out.Close())
}

func removeEmptyDirectories(dir string) {
	if !isDirectory(dir) {
		return
	}
	entries, _ := os.ReadDir(dir) // an unreadable directory cannot be emptied either
	for _, entry := range entries {
		removeEmptyDirectories(filepath.Join(dir, entry.Name()))
	}
	os.Remove(dir)
}

func isDirectory(absolutePath string) bool {
	info, err := os.Lstat(absolutePath)
	return err == nil && info.IsDir()
}

func hasPath(r *gitops.Repo, name string) bool {
	_, err := os.Lstat(r.GetAbsolutePath(name))
	return err == nil
}
