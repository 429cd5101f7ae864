package review

import (
	"errors"
	"fmt"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/session"
)

// ErrNoTarget is returned by ResolveDefaultTarget when there is nothing to review.
var ErrNoTarget = errors.New("nothing to review: no uncommitted changes, and the branch has no upstream; name a range, such as main.. or HEAD")

// ErrNoSuchPath is returned by RunStaticChecks for a path unknown to git.
var ErrNoSuchPath = errors.New("git knows no such path; check the spelling")

// A Target is the change under review.
type Target struct {
	Description string
	Paths       []string // pathspecs relative to the root; empty means all files

	base         string // a commit, or the empty tree
	tip          string // a commit; "" is the index if staged, else the work tree
	staged       bool
	mergedParent string // the other parent of a merge that is being committed
}

func (t Target) isWorkTree() bool { return t.tip == "" && !t.staged }

// ResolveRangeTarget resolves spec to a commit against its first parent, or a range's
// tip against its merge base, so main..topic never shows newer main commits as reverted.
func ResolveRangeTarget(repo *gitops.Repo, spec string) (Target, error) {
	target, err := resolveRange(repo, spec)
	if target.base == repo.GetEmptyTreeID().String() && repo.IsShallow() {
		return Target{}, fmt.Errorf("this shallow clone lacks the commit before %s; run git fetch --unshallow", target.Description)
	}
	return target, err
}

func resolveRange(repo *gitops.Repo, spec string) (Target, error) {
	invalidSpecErr := fmt.Errorf("%q is not a commit or range; try HEAD, HEAD~3.. or main.., and put paths after --", spec)
	if spec == "" || strings.HasPrefix(spec, "-") {
		return Target{}, invalidSpecErr
	}
	out, err := repo.RunGit("rev-parse", spec, "--")
	revisions := strings.Fields(strings.TrimSuffix(out, "--"))
	if err != nil || len(revisions) == 0 || strings.HasPrefix(revisions[0], "^") {
		return Target{}, invalidSpecErr
	}
	tip := resolveCommit(repo, revisions[0])
	if tip == "" {
		return Target{}, invalidSpecErr
	}
	if len(revisions) == 1 {
		return Target{Description: "commit " + gitops.ParseID(tip).FormatShort(), base: resolveCommitOrEmptyTree(repo, tip+"^"), tip: tip}, nil
	}
	other := resolveCommit(repo, strings.TrimPrefix(revisions[1], "^"))
	if other == "" {
		return Target{}, invalidSpecErr
	}
	base, err := repo.RunGit("merge-base", other, tip)
	if gitops.HasExitCode(err, 1) {
		base, err = repo.GetEmptyTreeID().String(), nil // unrelated histories: every file of tip is new
	}
	return Target{Description: spec, base: base, tip: tip}, err
}

// NewCommitPairTarget returns the difference from base to tip, which need not descend from it.
func NewCommitPairTarget(base, tip gitops.ID) Target {
	return Target{Description: base.FormatShort() + " to " + tip.FormatShort(), base: base.String(), tip: tip.String()}
}

// NewStagedTarget returns the index against HEAD.
func NewStagedTarget(repo *gitops.Repo) Target {
	return Target{Description: "the staged changes", base: resolveCommitOrEmptyTree(repo, "HEAD"), staged: true}
}

// NewPreCommitTarget returns the changes of the commit in progress. It is for the
// pre-commit hook, where git sets GIT_INDEX_FILE.
func NewPreCommitTarget(repo *gitops.Repo, amend bool) Target {
	if amend && (resolveCommit(repo, "HEAD^") != "" || !repo.IsShallow()) {
		return Target{Description: "the amended commit", base: resolveCommitOrEmptyTree(repo, "HEAD^"), staged: true, mergedParent: resolveCommit(repo, "HEAD^2")}
	}
	target := NewStagedTarget(repo)
	target.mergedParent = resolveCommit(repo, "MERGE_HEAD")
	return target
}

// ResolveDefaultTarget returns the session's changes on a working branch, else the
// uncommitted changes to paths, else the branch against its upstream.
func ResolveDefaultTarget(repo *gitops.Repo, paths []string) (Target, error) {
	current, err := session.FindCurrent(repo)
	if err != nil {
		return Target{}, err
	}
	if current != nil {
		base := resolveCommitOrEmptyTree(repo, current.Start.Commit.String())
		return Target{Description: "the session on " + current.Branch, base: base, tip: resolveCommit(repo, "HEAD")}, nil
	}
	dirty, err := repo.RunGit(append([]string{"status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty", "--"}, paths...)...)
	if err != nil {
		return Target{}, err
	}
	if dirty != "" {
		return Target{Description: "the uncommitted changes", base: resolveCommitOrEmptyTree(repo, "HEAD")}, nil
	}
	upstream, err := repo.RunGit("rev-parse", "--abbrev-ref", "@{upstream}")
	if err != nil {
		return Target{}, ErrNoTarget
	}
	target, err := ResolveRangeTarget(repo, "@{upstream}..")
	target.Description = "the branch against its upstream " + upstream
	return target, err
}

// resolveCommit returns the commit ID of revision, or "" if it is not a commit.
func resolveCommit(repo *gitops.Repo, revision string) string {
	id, err := repo.ResolveRevision(revision + "^{commit}")
	if err != nil || id.IsZero() {
		return ""
	}
	return id.String()
}

func resolveCommitOrEmptyTree(repo *gitops.Repo, revision string) string {
	if id := resolveCommit(repo, revision); id != "" {
		return id
	}
	return repo.GetEmptyTreeID().String()
}
