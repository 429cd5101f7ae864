package gitops

import (
	"fmt"
	"slices"
	"strings"
)

// DeleteHeadReflogEntries deletes the entries of HEAD's reflog whose commit matches shouldDelete,
// so that the reflog no longer keeps those commits from git gc.
func (r *Repo) DeleteHeadReflogEntries(shouldDelete func(commit ID) bool) error {
	out, err := r.RunGit("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gd", "HEAD", "--")
	if err != nil {
		return err
	}
	var selectors []string
	for _, line := range slices.Backward(strings.Split(out, "\n")) { // oldest first, which keeps the other indexes valid
		if hex, selector, _ := strings.Cut(line, " "); shouldDelete(ParseID(hex)) {
			selectors = append(selectors, selector)
		}
	}
	const maxArgumentCount = 1000
	for batch := range slices.Chunk(selectors, maxArgumentCount) {
		if err := r.runWriteCommand("", append([]string{"reflog", "delete", "--rewrite"}, batch...)...); err != nil {
			return fmt.Errorf("cannot delete entries of HEAD's reflog: %w", err)
		}
	}
	return nil
}
