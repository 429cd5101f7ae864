package repomap

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/excerpt"
)

const (
	maxChangedFiles  = 10
	maxDiffFileBytes = 1 << 20
	maxDiffBytes     = 1800
)

// ListChangedPaths returns up to ten files with uncommitted changes, the most recently modified first.
func ListChangedPaths(r *gitops.Repo) ([]string, error) {
	if !r.IsRepository() {
		return nil, nil
	}
	status, err := r.ReadStatus(false)
	if err != nil {
		return nil, err
	}
	var paths []string
	modifiedTimes := map[string]int64{}
	for _, filePath := range slices.Concat(status.Changed, status.Untracked) {
		if info, err := os.Lstat(r.GetAbsolutePath(filePath)); err == nil && isPrintable(filePath) && r.GetMetadataExclusionReason(filePath) == "" {
			paths, modifiedTimes[filePath] = append(paths, filePath), info.ModTime().UnixMilli()
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(modifiedTimes[b], modifiedTimes[a]) })
	return paths[:min(len(paths), maxChangedFiles)], nil
}

// ListHunks returns the hunks of the diff of a text file against HEAD, with secrets masked.
// Every line of a file that HEAD does not have is added.
func ListHunks(r *gitops.Repo, reader *Reader, filePath string) (hunks []string) {
	after, _, err := reader.ReadFile(filePath, maxDiffFileBytes)
	size, _ := r.GetObjectSize("HEAD:" + filePath) // 0 for a new file
	if err != nil || size > maxDiffFileBytes {
		return nil
	}
	before, _ := r.ReadBlob("HEAD:" + filePath) // empty for a new file
	texts := [2]string{gitops.DecodeText(before), gitops.DecodeText(after)}
	if texts[0] == texts[1] {
		return nil
	}
	for index, text := range texts {
		if cells, ok := excerpt.FormatNotebook(filePath, text); ok {
			text = cells
		}
		texts[index] = secrets.MaskText(text)
	}
	for _, hunk := range strings.Split(gitops.FormatDiff(filePath, []byte(texts[0]), []byte(texts[1])), "\n@@")[1:] {
		hunks = append(hunks, "@@"+strings.TrimSuffix(hunk, "\n")+"\n")
	}
	return hunks
}

// ParseHunkRange returns the lines of the new version that hunk shows.
func ParseHunkRange(hunk string) excerpt.Range {
	_, header, _ := strings.Cut(hunk, " +")
	first, count := 0, 1
	_, _ = fmt.Sscanf(header, "%d,%d", &first, &count) // a count of 1 is omitted
	return excerpt.Range{First: first, Last: first + count - 1}
}

// addDiff adds the uncommitted hunks that touch attached lines or a named file. If
// the task identifies no code, it adds the whole diff if that is small, or else the paths.
func (s *selector) addDiff(isTaskUnspecific bool) {
	if !s.repo.IsRepository() {
		return
	}
	maxBytes := min(maxDiffBytes, s.remainingBytes)
	if isTaskUnspecific && !hasLargeIndex(s.repo) {
		paths, _ := ListChangedPaths(s.repo) // the diff is optional
		diff := s.formatHunks(paths, func(string, string) bool { return true })
		if len(diff) <= maxBytes && len(paths) < maxChangedFiles {
			s.selection.Diff, s.remainingBytes = diff, s.remainingBytes-len(diff)
			return
		}
		if len(paths) > 0 {
			s.addNote("Files with uncommitted changes, the latest first: " + strings.Join(paths, ", "))
		}
	}
	var paths []string
	for _, file := range s.attached {
		paths = append(paths, file.Path)
	}
	usedBytes, isTruncated := 0, false
	s.selection.Diff = s.formatHunks(paths, func(filePath, hunk string) bool {
		if !s.isNamedFile(filePath) && !slices.ContainsFunc(s.files[filePath].ListSelection(), ParseHunkRange(hunk).OverlapsRange) {
			return false
		}
		if usedBytes+len(filePath)+len(hunk) >= maxBytes {
			isTruncated = true
			return false
		}
		usedBytes += len(filePath) + len(hunk) + 1
		return true
	})
	if s.remainingBytes -= usedBytes; isTruncated {
		s.truncations = append(s.truncations, "your uncommitted changes")
	}
}

// formatHunks returns the hunks of the tracked files among paths that isIncluded accepts, after their paths.
func (s *selector) formatHunks(paths []string, isIncluded func(filePath, hunk string) bool) (diff string) {
	for _, filePath := range paths {
		if _, err := s.repo.GetObjectSize("HEAD:" + filePath); err != nil {
			continue
		}
		hunks := ListHunks(s.repo, s.reader, filePath)
		hunks = slices.DeleteFunc(hunks, func(hunk string) bool { return !isIncluded(filePath, hunk) })
		if file := s.openFile(filePath); len(hunks) > 0 && file != nil && s.isAllowed(file) {
			diff += filePath + "\n" + strings.Join(hunks, "")
		}
	}
	return diff
}

// refreshShownFiles attaches the current version of what has changed since the conversation showed it, and names those files.
func (s *selector) refreshShownFiles() {
	var changedPaths []string
	remainingBytes := maxRefreshBytes
	for _, filePath := range slices.Sorted(maps.Keys(s.ShownFiles)) {
		file := s.openFile(filePath)
		if file == nil {
			continue
		}
		staleParts, wasWhole := listStaleParts(file, s.ShownFiles[filePath])
		if len(staleParts) == 0 || !s.isAllowed(file) {
			continue
		}
		changedPaths = append(changedPaths, filePath)
		if wasWhole {
			addedBytes, _ := s.attachWholeFile(file, remainingBytes)
			remainingBytes -= addedBytes
			continue
		}
		for _, name := range listDeclaredNames(filePath, strings.Join(staleParts, "")) {
			for _, d := range file.FindDefinitions(name) {
				if t := (target{file, d}); !strings.Contains(s.ShownFiles[filePath], t.GetText()) && !t.IsContainer {
					addedBytes, _ := s.attachDefinition(t, remainingBytes)
					remainingBytes -= addedBytes
				}
			}
		}
	}
	if len(changedPaths) > 0 { // outside the budget: an answer about the old text would be wrong
		s.selection.Notes = append(s.selection.Notes, "Changed since shown above, so do not rely on the earlier text: "+joinFirst(changedPaths, maxChangedFiles))
	}
}

// listStaleParts returns the parts of shown that file no longer has, and whether shown was the whole file.
func listStaleParts(file *sourceFile, shown string) (staleParts []string, wasWhole bool) {
	current := file.File
	if secrets.HasMask(shown) { // a stored conversation is masked
		current = excerpt.NewFile(file.Path, secrets.MaskText(file.Text))
	}
	parts, wasWhole := excerpt.SplitParts(shown)
	if wasWhole && strings.TrimRight(shown, "\n") != strings.TrimRight(current.Text, "\n") {
		return []string{shown}, true
	}
	return slices.DeleteFunc(parts, func(part string) bool {
		_, isPresent := current.FindPart(part)
		return isPresent || wasWhole
	}), wasWhole
}
