package gitops

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// ApplyCleanFilters stores files as git add would, including filters, and returns their new entries.
// files maps each path to its previous entry, which can affect line endings and the executable bit.
func (r *Repo) ApplyCleanFilters(files map[string]Entry) (map[string]Entry, error) {
	if len(files) == 0 {
		return map[string]Entry{}, nil
	}
	temporaryIndex, err := r.createTempIndex(files)
	if err != nil {
		return nil, err
	}
	defer temporaryIndex.removeDirectory()
	paths := strings.Join(slices.Sorted(maps.Keys(files)), "\x00") + "\x00"
	if _, err := temporaryIndex.runGit(paths, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	indexData, err := os.ReadFile(temporaryIndex.getPath())
	if err != nil {
		return nil, err
	}
	return r.decodeIndex(indexData)
}

// ApplyCleanFiltersToBlob is ApplyCleanFilters for a file that is no longer on disk: raw references its unfiltered content and mode.
// hasFilter is whether ListFilteredPaths includes path.
func (o *ObjectStore) ApplyCleanFiltersToBlob(path string, raw, previous Entry, hasFilter bool) (Entry, error) {
	if raw == previous || !raw.IsFile() {
		return raw, nil
	}
	if raw.Mode != previous.Mode && (previous.IsPresent() || raw.Mode == filemode.Executable) {
		configKey := "core.fileMode"
		if previous.Mode == filemode.Symlink {
			configKey = "core.symlinks"
		}
		if configValue, _ := o.repo.RunGit("config", "--type=bool", configKey); configValue == "false" { // unset means true
			raw.Mode = max(previous.Mode, filemode.Regular)
		}
	}
	// git add preserves the line endings of a file stored with CRLF; hash-object would convert them.
	// A filter must run regardless: its output, such as ciphertext, may contain CRLF.
	if stored, _ := o.ReadBlobWithLimit(previous.ID, MaxStoredFileSize); raw.ID == previous.ID || !hasFilter && bytes.Contains(stored, []byte("\r\n")) {
		return raw, nil
	}
	file, err := o.repo.createTempFile()
	if err != nil {
		return Entry{}, err
	}
	defer closeAndRemoveFile(file)
	if err := o.CopyBlob(file, raw.ID); err != nil {
		return Entry{}, err
	}
	raw.ID, err = o.repo.hashObject(file, "--path="+path)
	return raw, err
}

// ApplySmudgeFilters returns, for each path in entries, the blob ID of the content that a checkout would write.
// It calls storeContent to store each regular file.
func (o *ObjectStore) ApplySmudgeFilters(entries map[string]Entry, storeContent func(path string, content io.Reader) (ID, error)) (map[string]ID, error) {
	blobs, files := map[string]ID{}, map[string]Entry{}
	for path, entry := range entries {
		if blobs[path] = entry.ID; entry.IsFile() {
			files[path] = entry
		}
	}
	if len(files) == 0 {
		return blobs, nil
	}
	temporaryIndex, err := o.repo.createTempIndex(files)
	if err != nil {
		return nil, err
	}
	defer temporaryIndex.removeDirectory()
	dir := filepath.ToSlash(temporaryIndex.dir) + "/files/"
	if _, err := temporaryIndex.runGit("", "checkout-index", "--all", "--prefix="+dir); err != nil {
		return nil, err
	}
	for path := range files {
		file, err := os.Open(dir + path)
		if err != nil {
			return nil, err
		}
		blobs[path], err = storeContent(path, file)
		file.Close()
		if err != nil {
			return nil, err
		}
	}
	return blobs, nil
}

// CreateTempDirectory creates a directory inside the git directory. The caller must remove it.
func (r *Repo) CreateTempDirectory() (string, error) {
	if err := os.MkdirAll(r.GetStatePath("tmp"), 0o777); err != nil {
		return "", err
	}
	return os.MkdirTemp(r.GetStatePath("tmp"), "")
}

// tempIndex is a temporary index without extensions.
// It contains only the requested paths, so its cost is independent of the repository size.
type tempIndex struct {
	repo *Repo
	dir  string
}

func (r *Repo) createTempIndex(entries map[string]Entry) (tempIndex, error) {
	dir, err := r.CreateTempDirectory()
	if err != nil {
		return tempIndex{}, err
	}
	temporaryIndex := tempIndex{r, dir}
	return temporaryIndex, os.WriteFile(temporaryIndex.getPath(), r.encodeIndex(entries), 0o666)
}

func (s tempIndex) getPath() string { return filepath.Join(s.dir, "index") }

func (s tempIndex) removeDirectory() { os.RemoveAll(s.dir) }

func (s tempIndex) runGit(input string, args ...string) (string, error) {
	var configArgs []string
	for _, setting := range []string{
		"core.splitIndex", "core.sparseCheckout", "core.fsmonitor", "core.untrackedCache",
		"core.safecrlf", "core.ignoreStat", "index.skipHash", "index.recordEndOfIndexEntries",
	} {
		configArgs = append(configArgs, "-c", setting+"=false")
	}
	cmd := s.repo.newWriteCommand(append(configArgs, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+s.getPath())
	cmd.Stdin = strings.NewReader(input)
	return CaptureOutput(cmd)
}
