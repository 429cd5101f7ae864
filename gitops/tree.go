package gitops

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Entry is the mode and object ID of a path in a tree or the index. The zero Entry means that the path is absent.
type Entry struct {
	Mode filemode.FileMode `json:"mode,omitempty"`
	ID   ID                `json:"id,omitzero"`
}

// NewBlobEntry returns the entry of a regular, non-executable file with the blob id.
func NewBlobEntry(id ID) Entry { return Entry{filemode.Regular, id} }

// IsPresent returns false for the zero Entry.
func (e Entry) IsPresent() bool { return e.Mode != 0 }

// IsFile returns true for a regular or executable file, and false for a symlink or submodule.
func (e Entry) IsFile() bool { return e.Mode.IsRegular() || e.Mode == filemode.Executable }

// ListTree returns the direct entries of tree. The zero ID is the empty tree.
func (o *ObjectStore) ListTree(tree ID) ([]TreeEntry, error) {
	if entries, ok := o.treeCache[tree]; ok || tree.IsZero() {
		return entries, nil
	}
	content, err := o.readObject(tree, plumbing.TreeObject)
	if err != nil {
		return nil, err
	}
	entries, err := o.repo.decodeTree(content)
	if err == nil {
		o.treeCache[tree] = entries
	}
	return entries, err
}

// FindEntry returns the entry at path in tree, or the zero Entry.
func (o *ObjectStore) FindEntry(tree ID, path string) (Entry, error) {
	found := Entry{filemode.Dir, tree}
	for name := range strings.SplitSeq(path, "/") {
		if found.Mode != filemode.Dir {
			return Entry{}, nil
		}
		entries, err := o.ListTree(found.ID)
		index := slices.IndexFunc(entries, func(e TreeEntry) bool { return e.Name == name })
		if index < 0 {
			return Entry{}, err
		}
		found = entries[index].Entry
	}
	return found, nil
}

// FindFile is FindEntry, but returns the zero Entry for a directory.
func (o *ObjectStore) FindFile(tree ID, path string) (Entry, error) {
	entry, err := o.FindEntry(tree, path)
	if entry.Mode == filemode.Dir {
		return Entry{}, err
	}
	return entry, err
}

// EditTree returns tree with edits applied; a zero Entry deletes its path.
// Only the ancestor directories of edited paths are rebuilt.
func (o *ObjectStore) EditTree(tree ID, edits map[string]Entry) (ID, error) {
	oldEntries, err := o.ListTree(tree)
	if err != nil {
		return ID{}, err
	}
	directEdits, nestedEdits := map[string]Entry{}, map[string]map[string]Entry{}
	for path, entry := range edits {
		name, rest, nested := strings.Cut(path, "/")
		if !nested {
			directEdits[name] = entry
			continue
		}
		if nestedEdits[name] == nil {
			nestedEdits[name] = map[string]Entry{}
		}
		nestedEdits[name][rest] = entry
	}
	for name, subtreeEdits := range nestedEdits {
		if directEdits[name].IsPresent() {
			continue // a file replaces the directory
		}
		subtree, err := o.FindEntry(tree, name)
		if err != nil {
			return ID{}, err
		}
		if subtree.Mode != filemode.Dir {
			subtree.ID = ID{}
		}
		id, err := o.EditTree(subtree.ID, subtreeEdits)
		if err != nil {
			return ID{}, err
		}
		if len(o.treeCache[id]) > 0 {
			directEdits[name] = Entry{filemode.Dir, id}
		} else if subtree.Mode == filemode.Dir {
			directEdits[name] = Entry{}
		}
	}
	entries := slices.DeleteFunc(slices.Clone(oldEntries), func(e TreeEntry) bool { _, ok := directEdits[e.Name]; return ok })
	for name, entry := range directEdits {
		if entry.IsPresent() {
			entries = append(entries, TreeEntry{name, entry})
		}
	}
	id := o.addObject(plumbing.TreeObject, encodeTree(entries))
	o.treeCache[id] = entries
	return id, nil
}

// ResolveTree returns the tree of the commit id, or id itself if it is a tree or the zero ID.
func (o *ObjectStore) ResolveTree(id ID) (ID, error) {
	if id.IsZero() {
		return id, nil
	}
	commit, err := o.ReadCommit(id)
	if errors.Is(err, plumbing.ErrInvalidType) {
		return id, nil
	}
	if err != nil {
		return ID{}, fmt.Errorf("cannot read commit %s: %w", id.FormatShort(), err)
	}
	return commit.Tree, nil
}
