// Package repomap selects the initial context for the model: the project's
// memory file, a map of the repository and the files relevant to a task.
package repomap

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"miniclaude/gitops/secrets"
)

// Errors for the files that a Reader rejects.
var (
	ErrOutsideWorkTree = errors.New("it resolves to a path outside the work tree")
	ErrCredentials     = errors.New("it is a credentials file")
	ErrNotRegular      = errors.New("it is not a regular file")
	ErrTooLarge        = errors.New("it is too large")
)

// A Reader reads the work tree files that may be sent to a model without
// approval. It is safe for concurrent use.
type Reader struct {
	// AllowCredentials permits reading credentials files, for a caller that never outputs their content.
	AllowCredentials bool

	root                string
	resolvedDirectories sync.Map // directory path in the work tree -> path with symlinks resolved
}

// NewReader returns a Reader for the work tree at root.
func NewReader(root string) *Reader {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	return &Reader{root: root}
}

// ReadPrefix returns up to limit bytes of the file at path, and the file's total size.
func (r *Reader) ReadPrefix(path string, limit int) (data []byte, size int64, err error) {
	resolved, size, err := r.resolvePath(path)
	if err != nil || limit == 0 {
		return nil, size, err
	}
	data, err = readFilePrefix(resolved, min(size, int64(limit)))
	return data, size, err
}

// ReadFile is like ReadPrefix, but returns ErrTooLarge for a file larger than limit.
func (r *Reader) ReadFile(path string, limit int) (data []byte, size int64, err error) {
	resolved, size, err := r.resolvePath(path)
	if err != nil {
		return nil, size, err
	} else if size > int64(limit) {
		return nil, size, ErrTooLarge
	}
	data, err = readFilePrefix(resolved, size)
	return data, size, err
}

func readFilePrefix(path string, length int64) ([]byte, error) {
	// Without O_NONBLOCK, os spends four more system calls on each file.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, length)
	_, err = io.ReadFull(file, data)
	return data, err
}

// resolvePath follows symlinks and validates the target file.
func (r *Reader) resolvePath(path string) (resolved string, size int64, err error) {
	directory, name := filepath.Split(path)
	resolvedDirectory, isCached := r.resolvedDirectories.Load(directory)
	if !isCached {
		if resolvedDirectory, err = filepath.EvalSymlinks(filepath.Join(r.root, directory)); err != nil {
			return "", 0, err
		}
		r.resolvedDirectories.Store(directory, resolvedDirectory)
	}
	resolved = filepath.Join(resolvedDirectory.(string), name)
	info, err := os.Lstat(resolved)
	if err == nil && info.Mode()&os.ModeSymlink != 0 {
		if resolved, err = filepath.EvalSymlinks(resolved); err == nil {
			info, err = os.Stat(resolved)
		}
	}
	if err != nil {
		return "", 0, err
	}
	relativePath, err := filepath.Rel(r.root, resolved)
	relativePath = filepath.ToSlash(relativePath)
	switch {
	case err != nil || !filepath.IsLocal(relativePath) || slices.Contains(strings.Split(strings.ToLower(relativePath), "/"), ".git"):
		return "", 0, ErrOutsideWorkTree
	case !info.Mode().IsRegular():
		return "", 0, ErrNotRegular
	case !r.AllowCredentials && (secrets.IsCredentialFile(path) || relativePath != path && secrets.IsCredentialFile(relativePath)):
		return "", info.Size(), ErrCredentials
	}
	return resolved, info.Size(), nil
}

// convertTokensToBytes conservatively estimates the bytes of source text that fit in tokens.
func convertTokensToBytes(tokens int) int { return 3 * max(tokens, 0) }
