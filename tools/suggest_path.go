package tools

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/textedit"
)

// newNotFoundError returns an error that suggests the existing paths most similar to relativePath.
func (w *Workspace) newNotFoundError(relativePath string) error {
	files, _ := w.repo.ListFiles() // on error, there are no suggestions
	similar := slices.DeleteFunc(textedit.ListSimilarPaths(relativePath, files), func(file string) bool { return !w.isExistingPath(file) })
	if len(similar) == 0 {
		return fmt.Errorf("%s does not exist; list_files shows what does, and write_file creates a file", relativePath)
	}
	return fmt.Errorf("%s does not exist; the nearest are: %s", relativePath, strings.Join(similar[:min(len(similar), 3)], ", "))
}
