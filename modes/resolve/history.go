package resolve

import (
	"cmp"
	"strings"

	"miniclaude/gitops"
)

// History contains, for each side, the subjects of its latest commits that changed a file.
type History struct{ Ours, Theirs []string }

// ReadHistory returns the History of path in the merge of two revisions.
func ReadHistory(repo *gitops.Repo, ours, theirs, path string) History {
	return History{listSubjects(repo, "-2", theirs+".."+ours, "--", path), listSubjects(repo, "-2", ours+".."+theirs, "--", path)}
}

// readOperationHistory returns the History of path in the operation that stopped on a conflict.
func readOperationHistory(repo *gitops.Repo, path string) History {
	hasRef := func(name string) bool {
		id, _ := repo.ResolveRevision(name)
		return !id.IsZero()
	}
	if hasRef("MERGE_HEAD") {
		return ReadHistory(repo, "HEAD", "MERGE_HEAD", path)
	}
	for _, picked := range []string{"CHERRY_PICK_HEAD", "REBASE_HEAD"} {
		if hasRef(picked) && repo.GetOperationInProgress() != "" { // REBASE_HEAD can outlive its rebase
			return History{listSubjects(repo, "-2", picked+"..HEAD", "--", path), listSubjects(repo, "--no-walk", picked, "--")}
		}
	}
	history := History{Ours: listSubjects(repo, "-2", "HEAD", "--", path), Theirs: []string{"uncommitted changes"}}
	if hasRef("REVERT_HEAD") {
		history.Theirs = []string{"Revert: " + strings.Join(listSubjects(repo, "--no-walk", "REVERT_HEAD", "--"), "")}
	}
	return history
}

// ListBaselineRevisions returns the commits that the stopped operation combines: HEAD, then the other side if that is a commit.
func ListBaselineRevisions(repo *gitops.Repo) []string {
	name := map[string]string{"cherry-pick": "CHERRY_PICK_HEAD", "rebase": "REBASE_HEAD"}[repo.GetOperationInProgress()]
	name = cmp.Or(name, "MERGE_HEAD")
	if id, _ := repo.ResolveRevision(name); id.IsZero() {
		return []string{"HEAD"}
	}
	return []string{"HEAD", name}
}

// listSubjects runs git log with args. The subjects are only hints, so an error yields none.
func listSubjects(repo *gitops.Repo, args ...string) []string {
	out, _ := repo.RunGit(append([]string{"--literal-pathspecs", "log", "-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%s"}, args...)...)
	return gitops.SplitRecords(out)
}
