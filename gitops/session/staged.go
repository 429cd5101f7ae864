package session

import (
	"slices"
)

// preserveReplacedStagedVersions preserves each version that existed only in the index and that a command such as
// git reset or git add has replaced there. The step saves the staged versions of its own files.
func (c *comparison) preserveReplacedStagedVersions(stepFiles []FileChange) error {
	var paths []string
	for name, previous := range c.before {
		staged := previous.Index
		if previous.Unmodified || !staged.IsFile() || staged.IntentToAdd || staged.ID == previous.File.Blob {
			continue
		}
		committed, err := c.FindFile(c.treeBefore, name)
		if err != nil {
			return err
		}
		isInStep := slices.ContainsFunc(stepFiles, func(f FileChange) bool { return string(f.Path) == name && f.IndexBefore.ID == staged.ID })
		if staged.ID != committed.ID && !isInStep {
			paths = append(paths, name)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	index, err := c.repo.ReadIndex(paths)
	if err != nil {
		return err
	}
	slices.Sort(paths)
	for _, name := range paths {
		staged := c.before[name].Index.ID
		committed, err := c.FindFile(c.treeAfter, name)
		if err != nil {
			return err
		}
		if index[name].ID != staged && committed.ID != staged && c.GetBlobSize(staged) > 0 { // git gc may have deleted it since a crash
			c.preserveFile(Path(name), staged, "had a staged version that was replaced during "+c.call.Subject)
		}
	}
	return nil
}
