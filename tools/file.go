package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/text/encoding"

	"miniclaude/gitops"
)

// MaxFileBytes is the size limit of files that the tools read, search or edit.
const MaxFileBytes = 10 << 20

// fileSnapshot is the state of a regular file, which may not exist, when it was loaded.
type fileSnapshot struct {
	path   string
	exists bool
	mode   fs.FileMode
	data   []byte

	encoding encoding.Encoding // the declared encoding of data; nil if it is UTF-8 or has none
}

// checkWritable returns an error if f is read-only. Replacing it by a rename would ignore that.
func (f fileSnapshot) checkWritable() error {
	if f.exists && f.mode.Perm()&0o200 == 0 {
		return fmt.Errorf("%s is read-only and was not changed; tell the user, who can run chmod u+w on it", f.path)
	}
	return nil
}

// loadFile reads the resolved relativePath. A missing file is not an error.
func (w *Workspace) loadFile(relativePath string) (fileSnapshot, error) {
	root, err := os.OpenRoot(w.repo.Root) // safe even if a symlink is swapped in after resolvePath
	if err != nil {
		return fileSnapshot{}, err
	}
	defer root.Close()
	info, err := root.Lstat(relativePath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fileSnapshot{path: relativePath}, nil
	case err != nil:
		return fileSnapshot{}, w.wrapFileError(relativePath, err)
	case info.IsDir():
		return fileSnapshot{}, fmt.Errorf("%s is a directory; list_files shows its contents", relativePath)
	case !info.Mode().IsRegular():
		return fileSnapshot{}, fmt.Errorf("%s is not a regular file; choose another", relativePath)
	case info.Size() > MaxFileBytes:
		return fileSnapshot{}, fmt.Errorf("%s has %d MB, over the limit of %d MB; read a part with run_command and head or grep", relativePath, info.Size()>>20, MaxFileBytes>>20)
	}
	handle, err := root.Open(relativePath)
	if err != nil {
		return fileSnapshot{}, w.wrapFileError(relativePath, err)
	}
	defer handle.Close()
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(handle, 2*MaxFileBytes)); err != nil {
		return fileSnapshot{}, w.wrapFileError(relativePath, err)
	}
	return fileSnapshot{path: relativePath, exists: true, mode: info.Mode(), data: data.Bytes(), encoding: w.findDeclaredEncoding(relativePath, data.Bytes())}, nil
}

// resolveAndLoadFile resolves and loads inputPath, a path from the model.
func (w *Workspace) resolveAndLoadFile(inputPath string) (fileSnapshot, error) {
	relativePath, err := w.resolvePath(inputPath)
	if err != nil {
		return fileSnapshot{}, err
	}
	return w.loadFile(relativePath)
}

// saveFile atomically replaces before with data, so that a full disk or a crash leaves the old content intact.
func (w *Workspace) saveFile(before fileSnapshot, data []byte) error {
	// The user may have saved the file during an approval prompt or a hook.
	if current, err := w.loadFile(before.path); err != nil || current.exists != before.exists || !bytes.Equal(current.data, before.data) {
		return newStaleFileError(before.path)
	}
	return w.runInRoot(before.path, func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(before.path), 0o777); err != nil {
			return err
		}
		temporaryPath, mode := path.Join(path.Dir(before.path), gitops.TempFileName), fs.FileMode(0o666)
		if before.exists {
			mode = before.mode.Perm()
		}
		_ = root.Remove(temporaryPath)   // a stale temporary file, or a symlink from a clone
		defer root.Remove(temporaryPath) //nolint:errcheck // it no longer exists after the rename
		if err := root.WriteFile(temporaryPath, data, mode); err != nil {
			return err
		}
		if before.exists {
			if err := root.Chmod(temporaryPath, before.mode); err != nil { // override the umask
				return err
			}
		}
		return root.Rename(temporaryPath, before.path)
	})
}

// runInRoot runs operation on an os.Root, which cannot escape the work tree. Errors name relativePath.
func (w *Workspace) runInRoot(relativePath string, operation func(*os.Root) error) error {
	root, err := os.OpenRoot(w.repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := operation(root); err != nil {
		return w.wrapFileError(relativePath, err)
	}
	return nil
}
