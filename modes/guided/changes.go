package guided

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

// snapshot identifies the learner's code at the end of an exchange. It has digests
// only, so that the transcript contains no file content.
type snapshot struct {
	Commit string                `json:"commit,omitempty"`
	Files  map[string]fileDigest `json:"files,omitempty"` // uncommitted files, and those under discussion
}

type fileDigest struct {
	Content string   `json:"content"`
	Hunks   []string `json:"hunks,omitempty"` // of the diff against Commit
}

// changeSet is what the learner has edited since a snapshot.
type changeSet struct {
	paths []string
	diff  string // the hunks against HEAD that the snapshot does not have
}

func computeDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// computeHunkDigest ignores the header, whose line numbers depend on other hunks.
func computeHunkDigest(hunk string) string {
	_, body, _ := strings.Cut(hunk, "\n")
	return computeDigest(body)
}

// takeSnapshot records the uncommitted files and extraPaths.
func takeSnapshot(r *gitops.Repo, extraPaths []string) (*snapshot, error) {
	paths, err := repomap.ListChangedPaths(r)
	if err != nil {
		return nil, err
	}
	s, reader := &snapshot{Files: map[string]fileDigest{}}, repomap.NewReader(r.Root)
	if commit, err := r.ResolveRevision("HEAD"); err == nil {
		s.Commit = commit.String()
	}
	for _, path := range slices.Concat(paths, extraPaths) {
		text, err := reader.ReadText(path)
		if _, isRecorded := s.Files[path]; err != nil || isRecorded {
			continue
		}
		digest := fileDigest{Content: computeDigest(secrets.MaskText(text))}
		if slices.Contains(paths, path) {
			for _, hunk := range repomap.ListHunks(r, reader, path) {
				digest.Hunks = append(digest.Hunks, computeHunkDigest(hunk))
			}
		}
		s.Files[path] = digest
	}
	return s, nil
}

// findChanges compares the work tree with s. Committing an edit that s already has is no change.
func (s *snapshot) findChanges(r *gitops.Repo) (changeSet, error) {
	var changes changeSet
	if s == nil {
		return changes, nil
	}
	current, err := takeSnapshot(r, slices.Collect(maps.Keys(s.Files)))
	if err != nil {
		return changes, err
	}
	paths := slices.Concat(slices.Collect(maps.Keys(s.Files)), slices.Collect(maps.Keys(current.Files)))
	if s.Commit != "" && current.Commit != s.Commit {
		// If s.Commit was pruned, only the recorded files are compared.
		committed, _ := r.RunGit("diff-tree", "-r", "-z", "--name-only", "--end-of-options", s.Commit, current.Commit)
		paths = append(paths, strings.FieldsFunc(committed, func(r rune) bool { return r == 0 })...)
	}
	slices.Sort(paths)
	reader := repomap.NewReader(r.Root)
	for _, path := range slices.Compact(paths) {
		previous, wasRecorded := s.Files[path]
		if wasRecorded && previous.Content == current.Files[path].Content {
			continue
		}
		changes.paths = append(changes.paths, path)
		if len(current.Files[path].Hunks) == 0 {
			continue
		}
		hunks := slices.DeleteFunc(repomap.ListHunks(r, reader, path), func(hunk string) bool { return slices.Contains(previous.Hunks, computeHunkDigest(hunk)) })
		if len(hunks) > 0 {
			changes.diff += path + "\n" + strings.Join(hunks, "")
		}
	}
	return changes, nil
}

// listCurrentLines returns the lines of diff that are in the work tree, without markers.
// A removed line is not quotable: if an edit caused the bug, that line is the fix.
func listCurrentLines(diff string) (lines []string) {
	for line := range strings.Lines(diff) {
		if line[0] == '+' || line[0] == ' ' {
			lines = append(lines, line[1:])
		}
	}
	return lines
}
