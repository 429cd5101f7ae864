package gitops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// UnmergedFile is a path with conflicting index entries.
type UnmergedFile struct {
	Path   string
	Stages [3]Entry // base, ours and theirs; absent ones are zero
}

// ListUnmergedFiles returns the unmerged files that match pathspecs, which are relative to the
// current directory, or those of the whole work tree if there are none.
func (r *Repo) ListUnmergedFiles(pathspecs ...string) ([]UnmergedFile, error) {
	args := []string{"ls-files", "-z", "--unmerged", "--full-name", "--"}
	if len(pathspecs) > 0 {
		args = slices.Concat([]string{"-C", r.GetAbsolutePath(r.Prefix)}, args, pathspecs)
	}
	out, err := r.RunGit(args...)
	return ParseUnmergedFiles(SplitRecords(out)), err
}

// ParseUnmergedFiles parses sorted records of the form "<mode> <id> <stage>\t<path>".
func ParseUnmergedFiles(records []string) (files []UnmergedFile) {
	for _, record := range records {
		info, path, _ := strings.Cut(record, "\t")
		if len(files) == 0 || files[len(files)-1].Path != path {
			files = append(files, UnmergedFile{Path: path})
		}
		fields := strings.Fields(info)
		files[len(files)-1].Stages[fields[2][0]-'1'] = parseEntry(fields[0], fields[1])
	}
	return files
}

// FormatRecords is the inverse of ParseUnmergedFiles.
func (f UnmergedFile) FormatRecords() (records []string) {
	for i, entry := range f.Stages {
		if entry.IsPresent() {
			records = append(records, fmt.Sprintf("%o %s %d\t%s", uint32(entry.Mode), entry.ID, i+1, f.Path))
		}
	}
	return records
}

// ListRecordedConflicts returns the unmerged files, and the stages that the index keeps of
// resolved ones. Git discards those in a reset, a checkout or a new merge.
func (r *Repo) ListRecordedConflicts() ([]UnmergedFile, error) {
	unmerged, err := r.ListUnmergedFiles()
	out, resolvedErr := r.RunGit("ls-files", "-z", "--resolve-undo")
	return append(unmerged, ParseUnmergedFiles(SplitRecords(out))...), cmp.Or(err, resolvedErr)
}

// ListUnstagedPaths returns the paths whose merged index entry differs from the work tree.
func (r *Repo) ListUnstagedPaths() ([]string, error) {
	out, err := r.RunGit("-c", "diff.autoRefreshIndex=true", "diff", "-0", "-z", "--name-only", "--no-renames", "--diff-filter=u")
	return SplitRecords(out), err
}

// StageFiles replaces the index entries of paths with their work tree content, as git add does.
func (r *Repo) StageFiles(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	if err := r.WaitForIndexUnlock(); err != nil {
		return err
	}
	return r.runWriteCommand(strings.Join(paths, "\x00")+"\x00", "update-index", "--add", "-z", "--stdin")
}

// RestoreUnmergedFiles replaces the index entries of files with their stages.
func (r *Repo) RestoreUnmergedFiles(files []UnmergedFile) error {
	var input strings.Builder
	for _, file := range files {
		// Mode 0 removes the merged entry. The ID is ignored, but must be well-formed.
		fmt.Fprintf(&input, "0 %s\t%s\x00", cmp.Or(file.Stages[:]...).ID, file.Path)
		input.WriteString(strings.Join(file.FormatRecords(), "\x00") + "\x00")
	}
	if err := r.WaitForIndexUnlock(); err != nil {
		return err
	}
	return r.runWriteCommand(input.String(), "update-index", "-z", "--index-info")
}
