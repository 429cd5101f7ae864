package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"miniclaude/gitops"
)

// The bytes on disk of a file with a clean filter may be plaintext that the filter encrypts. They are
// private blobs in the session's backup directory, and only the filter's output enters the object database.
const unfilteredDirectory = "unfiltered"

func (s *Session) newObjectStore() *gitops.ObjectStore {
	objects := s.repo.NewObjectStore()
	objects.PrivateDirectory = s.getBackupPath(unfilteredDirectory)
	return objects
}

// filterLookup caches which paths have a clean filter.
type filterLookup struct {
	pendingPaths []string // looked up together with the next uncached path
	isFiltered   map[string]bool
}

// hasCleanFilter reports whether git add would run a filter driver on name.
func (t *transaction) hasCleanFilter(name string) (bool, error) {
	lookup := &t.filters
	if isFiltered, isCached := lookup.isFiltered[name]; isCached {
		return isFiltered, nil
	}
	paths := append(slices.Clone(lookup.pendingPaths), name)
	drivers, err := t.session.repo.ListCleanFilters()
	if err != nil {
		return false, err
	}
	filtered, err := t.session.repo.ListFilteredPaths(drivers, paths)
	if err != nil {
		return false, err
	}
	lookup.pendingPaths = nil
	for _, path := range paths {
		lookup.isFiltered[path] = false
	}
	for _, path := range filtered {
		lookup.isFiltered[path] = true
	}
	return lookup.isFiltered[name], nil
}

// storeContent stores content, a version of the regular file name: as a private blob if name has a clean filter.
func (t *transaction) storeContent(name string, content io.Reader) (gitops.ID, error) {
	isFiltered, err := t.hasCleanFilter(name)
	if err != nil {
		return gitops.ID{}, err
	}
	if !isFiltered {
		return t.AddBlobFromReader(content)
	}
	blob, err := copyContent(t.session.repo, content, t.PrivateDirectory)
	if err != nil {
		return blob, err
	}
	return blob, syncFile(t.GetPrivateBlobPath(blob))
}

// storeVersion is storeContent for a regular file or a symlink's target, which no filter applies to.
func (t *transaction) storeVersion(name string, isLink bool, content io.Reader) (gitops.ID, error) {
	if isLink {
		return t.AddBlobFromReader(content)
	}
	return t.storeContent(name, content)
}

// storeFile stores the current content of the file name.
func (t *transaction) storeFile(name string) (File, error) {
	content, _, file, err := openFile(t.session.repo, name)
	if content == nil || err != nil {
		return File{}, err
	}
	defer content.Close()
	file.Blob, err = t.storeVersion(name, file.Link, content)
	return file, err
}

// retainContent is retainBlob for a work tree version, which may be a private blob.
func (t *transaction) retainContent(blob gitops.ID) {
	if !t.HasPrivateBlob(blob) {
		t.retainBlob(blob)
	}
}

// cleanVersion returns the entry that git add would create for raw, a stored version of name.
func (t *transaction) cleanVersion(name string, raw, previous gitops.Entry) (gitops.Entry, error) {
	if raw == previous || !raw.IsFile() {
		return raw, nil
	}
	isFiltered, err := t.hasCleanFilter(name)
	if err != nil {
		return raw, err
	}
	return t.ApplyCleanFiltersToBlob(name, raw, previous, isFiltered)
}

// mergeVersions merges three work tree versions of name, and stores the result with storeContent.
func (t *transaction) mergeVersions(name string, base, ours, theirs File) (gitops.ID, error) {
	if err := t.Flush(); err != nil {
		return gitops.ID{}, err
	}
	scratch := t.session.newObjectStore() // never flushed
	merged, err := scratch.MergeFile(name, base.toTreeEntry(), ours.toTreeEntry(), theirs.toTreeEntry())
	if err != nil {
		return gitops.ID{}, err
	}
	content, err := scratch.ReadBlob(merged.ID)
	if err != nil {
		return gitops.ID{}, err
	}
	return t.storeContent(name, bytes.NewReader(content))
}

// concealPrivateIDs returns step with placeholders for the IDs of private blobs, because a hash can
// confirm a guessed plaintext. It writes the actual IDs to a manifest, which revealPrivateIDs reads.
func (t *transaction) concealPrivateIDs(step Step) (Step, error) {
	step.Files = slices.Clone(step.Files)
	actualIDs := map[string]gitops.ID{}
	for i := range step.Files {
		f := &step.Files[i]
		for _, file := range []*File{&f.Before, &f.After} {
			if t.HasPrivateBlob(file.Blob) && !slices.Contains([]gitops.ID{f.Base.ID, f.From.ID, f.To.ID}, file.Blob) {
				placeholder := t.session.repo.ComputeBlobID(fmt.Append(nil, "private blob ", t.next.ID, step.Entry, len(actualIDs)))
				actualIDs[placeholder.String()], file.Blob, step.HasPrivateBlobs = file.Blob, placeholder, true
			}
		}
	}
	if !step.HasPrivateBlobs {
		return step, nil
	}
	return step, createFileVersion(t.session.getPrivateManifestPath(step.Entry), FileVersion{Content: encodeJSONLine(actualIDs), Perm: 0o600})
}

// revealPrivateIDs reverses concealPrivateIDs. Without the manifest, as in a fetched session, the placeholders remain.
func (s *Session) revealPrivateIDs(step *Step) {
	if !step.HasPrivateBlobs {
		return
	}
	var actualIDs map[string]gitops.ID
	data, _ := os.ReadFile(s.getPrivateManifestPath(step.Entry))
	_ = json.Unmarshal(data, &actualIDs) // requireContent reports the consequence
	for i := range step.Files {
		for _, file := range []*File{&step.Files[i].Before, &step.Files[i].After} {
			file.Blob = cmp.Or(actualIDs[file.Blob.String()], file.Blob)
		}
	}
}

func (s *Session) getPrivateManifestPath(entry int) string {
	return filepath.Join(s.getBackupPath(unfilteredDirectory), formatManifestName(entry, ""))
}

// requireContent returns an error if file, a version of name, is stored nowhere.
func (p *changePlan) requireContent(name Path, file File) error {
	if !file.HasContent() || file.Blob == p.repo.ComputeBlobID(nil) || p.GetBlobSize(file.Blob) > 0 {
		return nil
	}
	if isFiltered, err := p.hasCleanFilter(string(name)); err != nil || !isFiltered {
		return err
	}
	return fmt.Errorf("%s has a clean filter, and its exact content is only in the clone that made the step, so nothing was changed: use git mc undo --revert", p.session.formatRelativePaths(string(name)))
}

// FormatBlobLocation returns the path of blob if it is private, and otherwise the git command that prints it.
func (s *Session) FormatBlobLocation(blob gitops.ID) string {
	if objects := s.newObjectStore(); objects.HasPrivateBlob(blob) {
		return objects.GetPrivateBlobPath(blob)
	}
	return "git show " + blob.FormatShort()
}
