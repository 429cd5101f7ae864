package gitops

import "cmp"

// Status lists the paths that differ from HEAD. Submodules are omitted,
// and a nested repository is one untracked path with a trailing slash.
type Status struct{ Changed, Untracked, Ignored []string }

// ReadStatus runs git status on paths, or on the whole work tree if there are none.
// An ignored directory is one path with a trailing slash.
func (r *Repo) ReadStatus(includeIgnored bool, paths ...string) (Status, error) {
	args := []string{"--literal-pathspecs", "-c", "status.showUntrackedFiles=all", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"}
	if includeIgnored {
		args = append(args, "--ignored=matching")
	}
	out, err := r.RunGit(append(append(args, "--"), paths...)...)
	var status Status
	for _, record := range SplitRecords(out) {
		switch name := record[3:]; record[0] {
		case '?':
			status.Untracked = append(status.Untracked, name)
		case '!':
			status.Ignored = append(status.Ignored, name)
		default:
			status.Changed = append(status.Changed, name)
		}
	}
	return status, err
}

// ListStagedPaths returns the paths that differ between the index and commit, which is zero on an unborn branch.
func (r *Repo) ListStagedPaths(commit ID) ([]string, error) {
	out, err := r.RunGit("diff-index", "--cached", "--name-only", "-z", "--no-renames", "--ignore-submodules=all", cmp.Or(commit, r.GetEmptyTreeID()).String(), "--")
	return SplitRecords(out), err
}
