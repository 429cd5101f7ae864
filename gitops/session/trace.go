package session

import (
	"fmt"
	"strings"

	"miniclaude/gitops"
)

// Origin is the commit that introduced a line or a change.
type Origin struct {
	Commit *gitops.Commit // nil for a line that is not committed yet
	Note   *Note          // nil unless the agent created the commit
	Landed gitops.ID      // the commit that landed it, if any
}

// TraceLine traces a line of a work tree file, through later commits and landing, to its step.
func TraceLine(r *gitops.Repo, path string, line int) (Origin, error) {
	commit, path, line, err := blameLine(r, path, line)
	if err != nil || commit.IsZero() {
		return Origin{}, err
	}
	landed, err := loadCommitOrigin(r, commit)
	if err != nil || landed.Note == nil || landed.Note.StepsUpTo.IsZero() {
		return landed, err
	}
	// A synthetic commit of the landed tree on top of the steps lets git blame follow the line into them.
	objects := r.NewObjectStore()
	syntheticCommit, err := objects.CreateCommit(landed.Commit.Tree, "miniclaude: why", landed.Note.StepsUpTo)
	if err != nil || objects.Flush() != nil {
		return landed, err
	}
	step, _, _, err := blameLine(r, path, line, syntheticCommit.String())
	if err != nil || step == syntheticCommit {
		return landed, nil // the steps are not in this clone, or a hook wrote the line
	}
	origin, err := loadCommitOrigin(r, step)
	origin.Landed = commit
	return origin, err
}

func blameLine(r *gitops.Repo, path string, line int, revision ...string) (commit gitops.ID, originalPath string, originalLine int, err error) {
	args := append([]string{"blame", "--porcelain", fmt.Sprintf("-L%d,%[1]d", line)}, revision...)
	out, err := r.RunGit(append(args, "--", path)...)
	if err != nil {
		return commit, "", 0, err
	}
	var hex string
	_, err = fmt.Sscan(out, &hex, &originalLine)
	_, originalPath, _ = strings.Cut(out, "\nfilename ")
	originalPath, _, _ = strings.Cut(originalPath, "\n")
	return gitops.ParseID(hex), gitops.UnquotePath(originalPath), originalLine, err
}

func loadCommitOrigin(r *gitops.Repo, id gitops.ID) (origin Origin, err error) {
	if origin.Commit, err = r.NewObjectStore().ReadCommit(id); err != nil {
		return origin, err
	}
	if origin.Note = readNote(r, id); origin.Note != nil {
		return origin, nil
	}
	// A rebase or an amend leaves the note on the old commit.
	if session, entry := parseTrailer(origin.Commit.Message); entry > 0 {
		if s, err := FindSession(r, session); err == nil {
			if step, err := s.loadStep(entry); err == nil {
				origin.Note = readNote(r, step.Commit)
			}
		}
	}
	return origin, nil
}

// TraceFile returns the steps that changed path, newest first, including landed ones.
func TraceFile(r *gitops.Repo, path string) ([]Origin, error) {
	if head, err := r.ResolveRevision("HEAD"); head.IsZero() {
		return nil, err
	}
	return listStepOrigins(r, path, gitops.ID{}, "HEAD")
}

func listStepOrigins(r *gitops.Repo, path string, landed gitops.ID, revisions ...string) (origins []Origin, err error) {
	out, err := r.RunGit(append(append([]string{"--literal-pathspecs", "rev-list"}, revisions...), "--", path)...)
	if err != nil {
		return nil, err
	}
	for _, hex := range strings.Fields(out) {
		commit := gitops.ParseID(hex)
		origin, err := loadCommitOrigin(r, commit)
		if err != nil {
			return nil, err
		}
		if origin.Landed = landed; origin.Note == nil {
			continue
		}
		var steps []Origin
		if note := origin.Note; !note.StepsUpTo.IsZero() && landed.IsZero() {
			revisions := []string{note.StepsUpTo.String()}
			if !note.StepsAfter.IsZero() {
				revisions = append(revisions, "^"+note.StepsAfter.String())
			}
			steps, _ = listStepOrigins(r, path, commit, revisions...) // the steps may not be in this clone
		}
		if len(steps) == 0 {
			steps = []Origin{origin}
		}
		origins = append(origins, steps...)
	}
	return origins, nil
}
