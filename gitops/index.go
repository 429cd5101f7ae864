package gitops

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// IndexEntry is the mode, object ID and flags of a path in the index. The zero value means untracked.
type IndexEntry struct {
	Entry
	IntentToAdd     bool `json:"intent_to_add,omitempty"`
	AssumeUnchanged bool `json:"assume_unchanged,omitempty"`
	SkipWorktree    bool `json:"skip_worktree,omitempty"`
	Unmerged        bool `json:"-"`
}

// maxPathspecCount is the count above which matching pathspecs is slower than processing every path.
const maxPathspecCount = 100

// TrackedFile is an index entry with its path.
type TrackedFile struct {
	Path string
	IndexEntry
}

// ReadIndex returns the entries at and below paths, or all entries if paths is empty or longer than maxPathspecCount.
func (r *Repo) ReadIndex(paths []string) (map[string]IndexEntry, error) {
	list, err := r.ListIndex(paths)
	entries := make(map[string]IndexEntry, len(list))
	for _, entry := range list {
		entries[entry.Path] = entry.IndexEntry
	}
	return entries, err
}

// ListIndex is ReadIndex returning a sorted slice, which is cheaper for all entries of a large repository.
func (r *Repo) ListIndex(paths []string) ([]TrackedFile, error) {
	if len(paths) > maxPathspecCount {
		paths = nil
	}
	out, err := r.RunGit(append([]string{"--literal-pathspecs", "ls-files", "-z", "--stage", "-v", "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	records, emptyBlob := SplitRecords(out), r.ComputeBlobID(nil)
	entries := make([]TrackedFile, len(records))
	var emptyFiles []*TrackedFile
	idEnd := 9 + 2*r.getDigestSize()
	for i, record := range records {
		tag, mode, id, stage, path := record[0], record[2:8], record[9:idEnd], record[idEnd+1], record[idEnd+3:] // "H 100644 <id> 0\t<path>"
		entries[i] = TrackedFile{path, IndexEntry{
			Entry: parseEntry(mode, id), AssumeUnchanged: unicode.IsLower(rune(tag)), SkipWorktree: tag == 'S' || tag == 's', Unmerged: stage != '0',
		}}
		if entries[i].ID == emptyBlob {
			emptyFiles = append(emptyFiles, &entries[i])
		}
	}
	if len(emptyFiles) == 0 {
		return entries, nil
	}
	// ls-files reports an intent-to-add entry as an empty file; this command omits such entries.
	out, err = r.RunGit(append([]string{"--literal-pathspecs", "diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", r.GetEmptyTreeID().String(), "--"}, paths...)...)
	stagedPaths := SplitRecords(out)
	for _, entry := range emptyFiles {
		_, found := slices.BinarySearch(stagedPaths, entry.Path)
		entry.IntentToAdd = !found
	}
	return entries, err
}

func parseEntry(mode, id string) Entry {
	parsed, _ := filemode.New(mode) // git prints only valid modes
	return Entry{parsed, ParseID(id)}
}

// UpdateIndex writes entries, including their flags, to the index. Other paths are unchanged.
func (r *Repo) UpdateIndex(entries map[string]IndexEntry) error {
	var removed, added, intentToAdd, assumeUnchanged, skipWorktree strings.Builder
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[path]
		if entry.IsPresent() && !entry.IntentToAdd {
			fmt.Fprintf(&added, "%o %s\t%s\x00", uint32(entry.Mode), entry.ID, path)
		} else {
			fmt.Fprintf(&removed, "0 %s\t%s\x00", r.formatID(ID{}), path)
		}
		if entry.IntentToAdd {
			if _, err := os.Lstat(r.GetAbsolutePath(path)); err != nil {
				continue // git add --intent-to-add requires an existing file
			}
			intentToAdd.WriteString(path + "\x00")
		}
		if entry.IsPresent() && entry.AssumeUnchanged {
			assumeUnchanged.WriteString(path + "\x00")
		}
		if entry.IsPresent() && entry.SkipWorktree {
			skipWorktree.WriteString(path + "\x00")
		}
	}
	for _, command := range [][2]string{
		{removed.String() + added.String(), "update-index --add --replace -z --index-info"},
		{intentToAdd.String(), "--literal-pathspecs add --intent-to-add --force --sparse --pathspec-from-file=- --pathspec-file-nul"},
		{assumeUnchanged.String(), "update-index --assume-unchanged -z --stdin"},
		{skipWorktree.String(), "update-index --skip-worktree -z --stdin"},
	} {
		if command[0] == "" {
			continue
		}
		if err := r.WaitForIndexUnlock(); err != nil {
			return err
		}
		if err := r.runWriteCommand(command[0], strings.Fields(command[1])...); err != nil {
			return err
		}
	}
	return nil
}

// RefreshIndex updates the index's stat cache for paths, for plumbing commands that rely on it.
// Git also refreshes it opportunistically, so errors are ignored.
func (r *Repo) RefreshIndex(paths []string) {
	if len(paths) > maxPathspecCount {
		paths = []string{"."}
	}
	if len(paths) > 0 {
		_ = r.runWriteCommand("", append([]string{"--literal-pathspecs", "add", "--refresh", "--"}, paths...)...)
	}
}
