package session

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"miniclaude/gitops"
)

// groupSpellings returns the groups of two or more elements of paths that differ only in case or normalisation form.
func groupSpellings(paths []string) (groups [][]string) {
	pathsByKey := map[string][]string{}
	for _, name := range paths {
		if key := gitops.FoldPath(name); !slices.Contains(pathsByKey[key], name) {
			pathsByKey[key] = append(pathsByKey[key], name)
		}
	}
	for _, group := range pathsByKey {
		if len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

// findAliasPaths returns the elements of paths that exist only because the file system resolves them to
// another element. They count as missing, which makes a case-only rename a deletion and a creation.
func findAliasPaths(r *gitops.Repo, paths []string) map[string]bool {
	aliases := map[string]bool{}
	for _, group := range groupSpellings(paths) {
		for _, name := range group {
			spelling := r.GetDiskSpelling(name)
			if !slices.Contains(group, spelling) {
				spelling = norm.NFC.String(spelling) // git precomposes names on macOS
			}
			if spelling != name && slices.Contains(group, spelling) {
				aliases[name] = true
			}
		}
	}
	return aliases
}

// readUnaliasedFile hashes the file name, which is missing if it is in aliases.
func readUnaliasedFile(r *gitops.Repo, name string, aliases map[string]bool) (File, error) {
	if aliases[name] {
		return File{}, nil
	}
	return readFile(r, name, io.Discard)
}

// renameToSpelling renames each directory above name whose entry is spelled differently from name.
func renameToSpelling(r *gitops.Repo, name string) error {
	current, expected := strings.Split(r.GetDiskSpelling(name), "/"), strings.Split(name, "/")
	for i := range len(expected) - 1 {
		if parent := path.Join(expected[:i]...); current[i] != expected[i] {
			if err := r.RenameCase(path.Join(parent, current[i]), path.Join(parent, expected[i])); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
	}
	return nil
}

// restoreDirectorySpellings completes the case-only renames of directories, which writing their files does not rename.
func (m repositoryUpdate) restoreDirectorySpellings(r *gitops.Repo) error {
	var paths []string
	isWritten := map[string]bool{}
	for _, f := range m.Files {
		paths, isWritten[string(f.Path)] = append(paths, string(f.Path)), f.New.HasContent()
	}
	for _, name := range slices.Concat(groupSpellings(paths)...) {
		if isWritten[name] {
			if err := renameToSpelling(r, name); err != nil {
				return err
			}
		}
	}
	return nil
}
