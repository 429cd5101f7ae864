package gitops

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops/secrets"
)

// MaxStoredFileSize is the size in bytes above which an untracked file is excluded from checkpoints.
const MaxStoredFileSize = 10 << 20

// MaxBackupFileSize is the size in bytes above which a file that is excluded from checkpoints is not backed up either.
const MaxBackupFileSize = 100 << 20

// TempFileName is the name of a partially written file, in the target's directory, before the atomic rename.
// The name is fixed so that crash recovery can delete it.
const TempFileName = ".miniclaude-tmp"

// ListFiles returns the sorted paths, relative to Root, of tracked files and of untracked files that are not ignored.
// A tracked file is listed even if it is missing from disk.
func (r *Repo) ListFiles(pathspecs ...string) ([]string, error) {
	args := append([]string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}, pathspecs...)
	if !r.IsRepository() {
		// A temporary bare repository provides ignore rules and pathspecs for a non-repository directory.
		tempGitDir, err := os.MkdirTemp("", "miniclaude")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(tempGitDir)
		if _, err := r.RunGit("init", "-q", "--bare", "--template=", tempGitDir); err != nil {
			return nil, err
		}
		args = append([]string{"--git-dir", tempGitDir, "--work-tree", r.Root}, args...)
	}
	out, err := r.RunGit(args...)
	files := slices.DeleteFunc(SplitRecords(out), func(name string) bool { return strings.HasSuffix(name, "/") })
	slices.Sort(files)
	return slices.Compact(files), err
}

// GetExclusionReason returns why file is excluded from checkpoints, as a phrase
// to append to its name ("is ignored by git"), or "" if it is included.
func (r *Repo) GetExclusionReason(file string) (reason string, err error) {
	if !r.IsRepository() {
		return "is not in a git repository", nil
	}
	ignored, err := r.ListIgnoredPaths([]string{file})
	if err != nil || len(ignored) > 0 {
		return "is ignored by git", err
	}
	if reason = r.GetUntrackedExclusionReason(file); reason == "" {
		return "", nil
	}
	tracked, err := r.RunGit("--literal-pathspecs", "ls-files", "-z", "--", file)
	if slices.Contains(SplitRecords(tracked), file) {
		return "", err
	}
	return reason, err
}

// GetUntrackedExclusionReason returns why file would be excluded from checkpoints if untracked, or "".
func (r *Repo) GetUntrackedExclusionReason(file string) string {
	if reason := r.GetMetadataExclusionReason(file); reason != "" {
		return reason
	}
	if info, err := os.Lstat(r.GetAbsolutePath(file)); err == nil && info.Mode().IsRegular() {
		if data, _ := os.ReadFile(r.GetAbsolutePath(file)); len(secrets.FindMatches(string(data))) > 0 {
			return "contains credentials"
		}
	}
	return ""
}

// GetMetadataExclusionReason is the part of GetUntrackedExclusionReason that checks only the name and size of file.
func (r *Repo) GetMetadataExclusionReason(file string) string {
	if secrets.IsCredentialFile(file) {
		return "contains credentials"
	}
	for _, pattern := range []string{".*.sw[a-p]", "*.swp", "*~", "#*#", ".#*", "*.kate-swp", "*___jb_*___"} {
		if ok, _ := path.Match(pattern, path.Base(file)); ok {
			return "is an editor's swap or backup file"
		}
	}
	if info, err := os.Lstat(r.GetAbsolutePath(file)); err == nil && info.Size() > MaxStoredFileSize {
		return "is untracked and larger than 10 MB"
	}
	return ""
}

// ListIgnoredPaths returns the elements of paths that are untracked and ignored.
func (r *Repo) ListIgnoredPaths(paths []string) ([]string, error) {
	ignored, err := r.MatchIgnoreRules(paths)
	if len(ignored) == 0 {
		return nil, err
	}
	index, err := r.ReadIndex(ignored)
	return slices.DeleteFunc(ignored, func(name string) bool { return index[name].IsPresent() }), err
}

// MatchIgnoreRules returns the elements of paths that the ignore rules match, tracked or not.
func (r *Repo) MatchIgnoreRules(paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// check-ignore does not support literal pathspecs, and without --no-index it treats "*" as a glob.
	cmd := r.NewCommand(context.Background(), "check-ignore", "--no-index", "-z", "--stdin")
	cmd.Stdin = strings.NewReader("./" + strings.Join(paths, "\x00./") + "\x00")
	out, err := CaptureOutput(cmd)
	if HasExitCode(err, 1) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return SplitRecords(strings.ReplaceAll("\x00"+out, "\x00./", "\x00")), nil
}

// GetIndexPath returns the path of the work tree's index file.
func (r *Repo) GetIndexPath() string {
	if path := os.Getenv("GIT_INDEX_FILE"); path != "" && !r.isIsolated {
		return path
	}
	return filepath.Join(r.GitDir, "index")
}

// HasLargeLFSObject reports whether blob is a Git LFS pointer to content of size bytes, over 1 MB, that is available locally.
func (r *Repo) HasLargeLFSObject(blob ID, size int64) bool {
	const minContentBytes, maxPointerBytes = 1 << 20, 200
	if size < minContentBytes {
		return false
	}
	pointer, _ := r.NewObjectStore().ReadBlobWithLimit(blob, maxPointerBytes) // nil for other content
	_, rest, _ := strings.Cut(string(pointer), "\noid sha256:")
	oid, _, _ := strings.Cut(rest, "\n")
	if ParseID(oid).IsZero() {
		return false
	}
	info, err := os.Stat(filepath.Join(r.CommonDir, "lfs", "objects", oid[:2], oid[2:4], oid))
	return err == nil && info.Size() == size
}
