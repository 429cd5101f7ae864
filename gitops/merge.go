package gitops

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ConflictError reports merge conflicts that require manual resolution.
type ConflictError struct{ Paths []string }

func (c *ConflictError) Error() string { return "conflict in " + strings.Join(c.Paths, ", ") }

// IsConflict reports whether err is a ConflictError.
func IsConflict(err error) bool {
	var conflict *ConflictError
	return errors.As(err, &conflict)
}

// MergeValue is the three-way merge of an atomic value. On conflict it returns ours and false.
func MergeValue[T comparable](base, ours, theirs T) (merged T, ok bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

// MergeFile applies the change from base to theirs to ours. The error may be a ConflictError.
func (o *ObjectStore) MergeFile(path string, base, ours, theirs Entry) (Entry, error) {
	return o.mergeFile(path, base, ours, theirs, "--no-theirs")
}

// MergeFilePreferringTheirs is MergeFile, except that it resolves conflicting lines to theirs.
// It returns a ConflictError only if the versions cannot be merged by line.
func (o *ObjectStore) MergeFilePreferringTheirs(path string, base, ours, theirs Entry) (Entry, error) {
	return o.mergeFile(path, base, ours, theirs, "--theirs")
}

func (o *ObjectStore) mergeFile(path string, base, ours, theirs Entry, resolutionFlag string) (Entry, error) {
	merged, ok := MergeValue(base, ours, theirs)
	if ok {
		return merged, nil
	}
	conflict := &ConflictError{[]string{path}}
	if !base.IsFile() || !ours.IsFile() || !theirs.IsFile() {
		return ours, conflict
	}
	merged.Mode, _ = MergeValue(base.Mode, ours.Mode, theirs.Mode)
	if merged.ID, ok = MergeValue(base.ID, ours.ID, theirs.ID); ok {
		return merged, nil
	}
	dir, err := o.repo.CreateTempDirectory()
	if err != nil {
		return ours, err
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--quiet", resolutionFlag}
	for i, side := range []Entry{ours, base, theirs} {
		data, ok := o.ReadBlobWithLimit(side.ID, 5*MaxStoredFileSize)
		if !ok || IsBinary(data) {
			return ours, conflict
		}
		args = append(args, filepath.Join(dir, string(rune('a'+i))))
		if err := os.WriteFile(args[len(args)-1], data, 0o600); err != nil {
			return ours, err
		}
	}
	var commandError *CommandError
	if _, err := o.repo.RunGit(args...); errors.As(err, &commandError) && commandError.ExitCode > 0 && commandError.ExitCode < 128 {
		return ours, conflict
	} else if err != nil {
		return ours, err
	}
	data, err := os.ReadFile(filepath.Join(dir, "a"))
	merged.ID = o.AddBlob(data)
	return merged, err
}

// MergeTrees is the three-way merge of trees, with git's rename detection and merge drivers.
func (o *ObjectStore) MergeTrees(base, ours, theirs ID) (ID, error) {
	if merged, ok := MergeValue(base, ours, theirs); ok {
		return merged, nil
	}
	// Before git 2.40, merge-tree accepts the merge base only as a common parent commit.
	var commits [3]ID
	for i, tree := range []ID{base, ours, theirs} {
		tree, err := o.EditTree(tree, nil)
		if err != nil {
			return ID{}, err
		}
		if commits[i], err = o.CreateCommit(tree, "miniclaude: merge", commits[0]); err != nil {
			return ID{}, err
		}
	}
	if err := o.Flush(); err != nil {
		return ID{}, err
	}
	out, err := o.repo.RunGit("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", commits[1].String(), commits[2].String())
	records := SplitRecords(out)
	if HasExitCode(err, 1) && len(records) > 0 {
		return ID{}, &ConflictError{records[1:]}
	} else if err != nil {
		return ID{}, err
	}
	return ParseID(records[0]), nil
}

// Change is one path that differs between two trees.
type Change struct {
	Path     string
	From, To Entry
}

// DiffTrees returns the changes between two trees or commits. The zero ID is the empty tree.
func (o *ObjectStore) DiffTrees(from, to ID) ([]Change, error) {
	from, fromErr := o.ResolveTree(from)
	to, toErr := o.ResolveTree(to)
	if err := cmp.Or(fromErr, toErr); err != nil || from == to {
		return nil, err
	}
	if err := o.Flush(); err != nil {
		return nil, err
	}
	empty := o.repo.GetEmptyTreeID()
	out, err := o.repo.RunGit("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none",
		cmp.Or(from, empty).String(), cmp.Or(to, empty).String())
	var changes []Change
	for pair := range slices.Chunk(SplitRecords(out), 2) {
		fields := strings.Fields(pair[0][1:])
		changes = append(changes, Change{pair[1], parseEntry(fields[0], fields[2]), parseEntry(fields[1], fields[3])})
	}
	return changes, err
}
