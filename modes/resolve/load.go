package resolve

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding"

	"miniclaude/gitops"
	"miniclaude/tools/syntax"
)

// ReadStages reads the stages of unmerged. It returns an error that describes the conflict if it is not one of content.
func ReadStages(repo *gitops.Repo, unmerged gitops.UnmergedFile) (stages Stages, err error) {
	base, ours, theirs := unmerged.Stages[0], unmerged.Stages[1], unmerged.Stages[2]
	const advice = ": keep it with git add, or delete it with git rm"
	switch {
	case !ours.IsPresent() && !theirs.IsPresent():
		return stages, errors.New("renamed or deleted by both sides: record that with git rm")
	case !base.IsPresent() && (!ours.IsPresent() || !theirs.IsPresent()):
		return stages, errors.New("renamed or added by one side, in conflict with the other" + advice)
	case !ours.IsPresent():
		return stages, errors.New("deleted by us and modified or renamed by them" + advice)
	case !theirs.IsPresent():
		return stages, errors.New("deleted by them and modified or renamed by us" + advice)
	case !ours.IsFile() || !theirs.IsFile():
		return stages, errors.New("symbolic link or submodule: choose its target, then git add it")
	case !base.IsFile() && ours.Mode != theirs.Mode:
		return stages, errors.New("added by both sides with different modes: resolve it in an editor, set its mode, then git add it")
	}
	for i, content := range []*[]byte{&stages.Base, &stages.Ours, &stages.Theirs} {
		if !unmerged.Stages[i].IsFile() {
			continue
		}
		id := unmerged.Stages[i].ID.String()
		if size, _ := repo.GetObjectSize(id); size > syntax.MaxFileSize { // ReadBlob reports a missing object
			return stages, errTooLarge
		}
		if *content, err = repo.ReadBlob(id); err != nil {
			return stages, err
		}
	}
	return stages, nil
}

// readConvertedStages returns the stages as a checkout would write them, after filters and working-tree-encoding.
func readConvertedStages(repo *gitops.Repo, unmerged gitops.UnmergedFile) (stages Stages, err error) {
	for i, content := range []*[]byte{&stages.Base, &stages.Ours, &stages.Theirs} {
		if entry := unmerged.Stages[i]; entry.IsFile() && err == nil {
			*content, err = repo.NewCommand(context.Background(), "cat-file", "--filters", "--path="+unmerged.Path, entry.ID.String()).Output()
		}
	}
	return stages, err
}

// loadFile reads and parses the work tree file of unmerged, and returns its bytes too.
func loadFile(repo *gitops.Repo, unmerged gitops.UnmergedFile) (*File, []byte, error) {
	stages, err := ReadStages(repo, unmerged)
	if err != nil {
		return nil, nil, err
	}
	original, err := readRegularFile(repo, unmerged.Path)
	if err != nil {
		return nil, nil, err
	}
	content, isBinaryToGit := original, gitops.IsBinary(stages.Ours) && bytes.Equal(original, stages.Ours)
	if isBinaryToGit {
		if content, err = mergeUTF16(repo, stages); err != nil {
			return nil, nil, err
		}
	}
	file, err := ParseFile(unmerged.Path, content, stages)
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(file.Conflicts, (*Conflict).IsEdited) { // or git converted the file when it wrote it
		if stages, err = readConvertedStages(repo, unmerged); err != nil {
			return nil, nil, err
		}
		if file, err = ParseFile(unmerged.Path, content, stages); err != nil {
			return nil, nil, err
		}
	}
	file.isBinaryToGit = isBinaryToGit
	if len(file.Conflicts) == 0 && !file.isBinaryToGit {
		return nil, nil, errors.New("no conflict markers: git add it if it is resolved")
	}
	return file, original, nil
}

// readRegularFile reads path, unless it is too large or a symbolic link leads to it.
func readRegularFile(repo *gitops.Repo, path string) ([]byte, error) {
	absolutePath := repo.GetAbsolutePath(path)
	info, err := os.Lstat(absolutePath)
	if err != nil {
		return nil, errors.New("missing from the work tree: restore it with git checkout --merge, or delete it with git rm")
	}
	root, _ := filepath.EvalSymlinks(repo.Root)
	if resolved, _ := filepath.EvalSymlinks(absolutePath); !info.Mode().IsRegular() || resolved != filepath.Join(root, filepath.FromSlash(path)) {
		return nil, errors.New("not a regular file in the work tree: restore it with git checkout --merge")
	}
	if info.Size() > syntax.MaxFileSize {
		return nil, errTooLarge
	}
	return os.ReadFile(absolutePath)
}

// mergeUTF16 returns the file, with markers, that git would have written had it not taken UTF-16 for binary.
func mergeUTF16(repo *gitops.Repo, stages Stages) ([]byte, error) {
	directory, err := repo.CreateTempDirectory()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	args := []string{"merge-file", "--quiet", "--stdout"}
	var utf16 encoding.Encoding
	for i, content := range [][]byte{stages.Ours, stages.Base, stages.Theirs} {
		text, found := decodeContent(content)
		if i == 0 {
			utf16 = found
		}
		if found == nil || found != utf16 && len(content) > 0 {
			return nil, errBinary
		}
		args = append(args, filepath.Join(directory, string(rune('a'+i))))
		if err := os.WriteFile(args[len(args)-1], []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	merged, err := repo.NewCommand(context.Background(), args...).Output()
	if err != nil && len(merged) == 0 { // the exit status is otherwise the number of conflicts
		return nil, err
	}
	return utf16.NewEncoder().Bytes(merged)
}
