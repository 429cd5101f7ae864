package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"miniclaude/gitops"
)

// findBranchOwner returns the session whose working branch is head, and updates its Branch after a rename.
func findBranchOwner(sessions []*Session, head gitops.Head) *Session {
	if head.Branch == "" {
		return nil
	}
	if s := findFirst(sessions, func(s *Session) bool { return s.Branch == head.Branch }); s != nil {
		return s
	}
	var origin []string
	s := findFirst(sessions, func(s *Session) bool {
		r := s.repo
		if s.Branch == "" || s.Start.Branch == head.Branch || !getBranchTip(r, s.Branch).IsZero() {
			return false
		}
		if origin == nil {
			origin = listBranchOriginCommits(r, head.Branch)
		}
		// A branch that the steps were only merged into belongs to the user.
		createdFromSteps := slices.Contains(origin, s.First.String()) || slices.Contains(origin, s.Tip.String())
		return createdFromSteps && !r.IsAncestor(s.First, getBranchTip(r, s.Start.Branch))
	})
	if s != nil {
		s.Branch = head.Branch
	}
	return s
}

// listBranchOriginCommits returns the commit at which branch was created and up to 199 first-parent ancestors.
func listBranchOriginCommits(r *gitops.Repo, branch string) []string {
	reflog, _ := r.RunGit("rev-list", "--walk-reflogs", gitops.BranchRefPrefix+branch, "--") // without a reflog, fall back to the tip
	creationCommit := cmp.Or(reflog[strings.LastIndex(reflog, "\n")+1:], gitops.BranchRefPrefix+branch)
	history, _ := r.RunGit("rev-list", "--first-parent", "--max-count=200", creationCommit, "--") // fails for an unborn branch
	return strings.Split(history, "\n")
}

// getBranchTip returns the zero ID if branch does not exist.
func getBranchTip(r *gitops.Repo, branch string) gitops.ID {
	tip, _ := r.ResolveRevision(gitops.BranchRefPrefix + branch) // a spurious zero ID fails the later compare-and-swap ref update
	return tip
}

// chooseBranchName derives a branch name from task that collides with no existing or session branch.
func chooseBranchName(r *gitops.Repo, task string) (string, error) {
	out, err := r.RunGit("for-each-ref", "--format=%(refname:lstrip=2)", gitops.BranchRefPrefix)
	if err != nil {
		return "", err
	}
	usedNames := strings.Split(strings.ToLower(out), "\n")
	sessions, _, err := ListSessions(r)
	for _, s := range sessions {
		usedNames = append(usedNames, s.Branch)
	}
	base := "mc/" + buildSlug(task)
	if slices.Contains(usedNames, "mc") {
		base = "mc-" + buildSlug(task)
	}
	name := base
	for n := 2; slices.ContainsFunc(usedNames, func(b string) bool { return strings.HasPrefix(b+"/", name+"/") }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name, err
}

func buildSlug(task string) string {
	words := strings.FieldsFunc(strings.ToLower(task), func(c rune) bool { return !unicode.In(c, unicode.L, unicode.M, unicode.N) })
	letters := []rune(strings.Join(words[:min(len(words), 5)], "-"))
	return cmp.Or(strings.TrimRight(string(letters[:min(len(letters), 40)]), "-"), "task")
}

// ResumeSession marks the session as the latest and switches to its working branch, recreating
// the branch if it was deleted. A session without a working branch continues at HEAD.
func (s *Session) ResumeSession() error {
	if !s.repo.IsRepository() {
		return nil
	}
	head, err := s.acquireLock()
	if err != nil {
		return err
	}
	defer s.repo.UnlockWorkTree()
	if s.Branch != "" && !s.isBranchCheckedOut(head) {
		if err := s.switchToBranch(); err != nil {
			return err
		}
	}
	return s.beginTransaction().commitEntry("resume")
}

func (s *Session) switchToBranch() error {
	if err := checkRepositoryIdle(s.repo); err != nil {
		return err
	}
	if getBranchTip(s.repo, s.Branch).IsZero() {
		if err := s.findOrRestoreBranch(); err != nil {
			return err
		}
	}
	if err := s.repo.SwitchBranch(s.Branch); err != nil {
		return fmt.Errorf("cannot switch to %s: %w", s.Branch, err)
	}
	return nil
}

func (s *Session) findOrRestoreBranch() error {
	out, err := s.repo.RunGit("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", s.Tip.String(), gitops.BranchRefPrefix)
	if err != nil {
		return err
	}
	for _, branch := range strings.Fields(out) {
		if findBranchOwner([]*Session{s}, gitops.Head{Branch: branch}) != nil {
			return nil
		}
	}
	restore := func() error {
		return s.repo.UpdateRefs("miniclaude: resume", gitops.RefUpdate{Name: gitops.BranchRefPrefix + s.Branch, New: s.Tip})
	}
	if restore() == nil {
		return nil
	}
	if s.Branch, err = chooseBranchName(s.repo, s.Title); err != nil { // another branch may conflict with the old name
		return err
	}
	return restore()
}

// newNotCheckedOutError returns the error for operations that require the working branch.
func (s *Session) newNotCheckedOutError() error {
	return fmt.Errorf("the working branch %s is not checked out: switch to it with git mc resume %s", s.Branch, s.ID)
}
