package gitops

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// RefUpdate changes a ref from Old to New. The zero ID means that the ref does not exist.
type RefUpdate struct {
	Name string `json:"name"`
	Old  ID     `json:"old,omitzero"`
	New  ID     `json:"new,omitzero"`
}

// UpdateRefs applies updates atomically, with reason as the reflog message.
func (r *Repo) UpdateRefs(reason string, updates ...RefUpdate) error {
	var input strings.Builder
	for _, u := range updates {
		fmt.Fprintf(&input, "update %s\x00%s\x00%s\x00", u.Name, r.formatID(u.New), r.formatID(u.Old))
	}
	return r.runWriteCommand(input.String(), "-c", "core.filesRefLockTimeout=1000", "update-ref", "-m", reason, "-z", "--stdin")
}

// Head is the state of HEAD. Branch is "" when detached; Commit is zero when unborn.
type Head struct {
	Branch string `json:"branch,omitempty"`
	Commit ID     `json:"commit,omitzero"`
}

// BranchRefPrefix is the ref namespace of local branches.
const BranchRefPrefix = "refs/heads/"

// ReadHead returns the current branch and commit.
func (r *Repo) ReadHead() (head Head, err error) {
	name, isKnown := r.readHeadFile()
	if !isKnown {
		if name, err = r.RunGit("symbolic-ref", "-q", "HEAD"); err != nil && !HasExitCode(err, 1) {
			return Head{}, err
		}
	}
	commit, err := r.ResolveRevision("HEAD")
	return Head{strings.TrimPrefix(name, BranchRefPrefix), commit}, err
}

// readHeadFile returns the ref that HEAD points to, if that is a loose ref with an object ID. It saves a process in every step.
func (r *Repo) readHeadFile() (name string, isKnown bool) {
	head, _ := os.ReadFile(filepath.Join(r.GitDir, "HEAD")) // an unreadable file has no prefix
	name, isSymbolic := strings.CutPrefix(strings.TrimSuffix(string(head), "\n"), "ref: ")
	if !r.IsRepository() || !isSymbolic || !strings.HasPrefix(name, BranchRefPrefix) {
		return "", false
	}
	target, _ := os.ReadFile(filepath.Join(r.CommonDir, filepath.FromSlash(name)))
	return name, isObjectID(strings.TrimSuffix(string(target), "\n"))
}

// SetHead points HEAD at target.Branch, or at target.Commit if that is empty, without changing the work tree.
func (r *Repo) SetHead(target Head, reason string) error {
	if target.Branch == "" {
		return r.runWriteCommand("", "update-ref", "-m", reason, "--no-deref", "HEAD", target.Commit.String())
	}
	return r.runWriteCommand("", "symbolic-ref", "-m", reason, "HEAD", BranchRefPrefix+target.Branch)
}

// SwitchBranch checks out branch. It fails rather than overwrite uncommitted changes or ignored files.
func (r *Repo) SwitchBranch(branch string) error {
	return r.runWriteCommand("", "switch", "--quiet", "--no-guess", "--no-overwrite-ignore", "--", branch)
}

// FindBranchWorkTree returns the path of the work tree in which branch is checked out, or "".
func (r *Repo) FindBranchWorkTree(branch string) (string, error) {
	return r.RunGit("for-each-ref", "--count=1", "--format=%(worktreepath)", BranchRefPrefix+branch)
}

// GetOperationInProgress returns "merge", "rebase", "bisect", "cherry-pick", "revert" or "".
func (r *Repo) GetOperationInProgress() string {
	for _, marker := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"BISECT_LOG", "bisect"}, {"sequencer", "cherry-pick"},
	} {
		if _, err := os.Lstat(filepath.Join(r.GitDir, marker[0])); err == nil {
			return marker[1]
		}
	}
	// These two are refs, which are not files under the reftable backend.
	for _, marker := range [][2]string{{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}} {
		if id, _ := r.ResolveRevision(marker[0]); !id.IsZero() {
			return marker[1]
		}
	}
	return ""
}

// IsAncestor reports whether ancestor is reachable from descendant or equal to it.
func (r *Repo) IsAncestor(ancestor, descendant ID) bool {
	if ancestor == descendant || ancestor.IsZero() || descendant.IsZero() {
		return ancestor == descendant || ancestor.IsZero()
	}
	_, err := r.RunGit("merge-base", "--is-ancestor", ancestor.String(), descendant.String())
	return err == nil
}

// IsShallow reports whether this is a shallow clone, in which a parentless commit may not be a root commit.
func (r *Repo) IsShallow() bool {
	output, _ := r.RunGit("rev-parse", "--is-shallow-repository")
	return output == "true"
}

// IsValidBranchName reports whether git accepts name as a branch name.
func (r *Repo) IsValidBranchName(name string) bool {
	_, err := r.RunGit("check-ref-format", BranchRefPrefix+name)
	return err == nil && !strings.HasPrefix(name, "-") && name != "HEAD"
}
