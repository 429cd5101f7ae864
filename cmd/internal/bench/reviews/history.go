package reviews

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"miniclaude/cmd/internal/bench/repotasks"
	"miniclaude/gitops"
)

const maxChangedLines = 20

// generateChanges returns up to count bugs and as many clean changes, alternating, from the newest small commits that
// changed one source file and its tests. A bug is a fix reversed, without its tests and its message. A clean change
// is a commit as it was made, all of whose added lines HEAD still has. No commit is used twice.
func generateChanges(ctx context.Context, repo *gitops.Repo, count int) ([]change, error) {
	commits, err := repotasks.ListSmallCommits(ctx, repo)
	if err != nil {
		return nil, err
	}
	fixPattern := regexp.MustCompile(`(?i)\b(?:fix(?:e[sd])?|bug(?:fix)?|crash(?:es)?|panics?|regression|corrige)\b`)
	chorePattern := regexp.MustCompile(`(?i)\b(?:typos?|spelling|lint\w*|tests?|docs?|comments?|style|format(?:ting)?|typing|types?|mypy|warnings?|ci|build|revert)\b`)
	var bugs, cleanChanges []change
	for _, commit := range commits {
		if len(commit.SourcePaths) != 1 || commit.SourceLineCount > maxChangedLines || len(bugs) >= count && len(cleanChanges) >= count {
			continue
		}
		path := commit.SourcePaths[0]
		added, removed, err := listChangedCode(repo, commit, path)
		if err != nil {
			return nil, err
		}
		_, missingErr := repo.GetObjectSize(commit.Parent.String() + ":" + path)
		current, _ := repo.ReadBlob("HEAD:" + path) // a deleted file has none of the lines
		isFix := fixPattern.MatchString(commit.Subject) && !chorePattern.MatchString(commit.Subject)
		switch {
		case added == nil || missingErr != nil:
		case isFix && len(bugs) < count:
			bugs = append(bugs, change{name: commit.ID.FormatShort() + "/bug", path: path, base: commit.ID, tip: commit.Parent, bugLines: slices.Concat(added, removed)})
		case !slices.ContainsFunc(added, func(line string) bool { return !strings.Contains(string(current), line) }):
			cleanChanges = append(cleanChanges, change{name: commit.ID.FormatShort() + "/clean", path: path, message: commit.Subject, base: commit.Parent, tip: commit.ID})
		}
	}
	var changes []change
	for index := range min(len(bugs), len(cleanChanges)) {
		changes = append(changes, bugs[index], cleanChanges[index])
	}
	if changes == nil {
		return nil, fmt.Errorf("%s has %d small bug fixes and %d clean changes with tests; pass a repository with a longer history to --repo", repo.Root, len(bugs), len(cleanChanges))
	}
	return changes, nil
}

// listChangedCode returns the trimmed lines that commit adds to and removes from path, except comments and those of only punctuation.
func listChangedCode(repo *gitops.Repo, commit repotasks.Commit, path string) (added, removed []string, err error) {
	diff, err := repo.RunGit("--literal-pathspecs", "diff-tree", "--patch", "--unified=0", "--ignore-all-space", commit.Parent.String(), commit.ID.String(), "--", path)
	_, hunks, _ := strings.Cut(diff, "\n@@")
	codePattern := regexp.MustCompile(`^[-+]\s*(?:[^\s#/*]\W*)?\w`)
	for line := range strings.Lines(hunks) {
		if !codePattern.MatchString(line) {
			continue
		}
		if line[0] == '+' {
			added = append(added, strings.TrimSpace(line[1:]))
		} else {
			removed = append(removed, strings.TrimSpace(line[1:]))
		}
	}
	return added, removed, err
}
