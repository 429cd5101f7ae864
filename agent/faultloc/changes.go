package faultloc

import (
	"cmp"
	"strconv"
	"strings"

	"miniclaude/gitops"
)

// changeAge says when a line last changed. The zero value is longer ago, or unknown.
type changeAge int

const (
	inRecentCommit changeAge = iota + 1
	inLastCommit
	uncommitted
)

// changeBases are the revisions that the work tree is compared with, the oldest first. A
// revision that does not exist is skipped, so the lines of a root commit never count as changed.
var changeBases = []struct {
	revision string
	age      changeAge
}{{"HEAD~5", inRecentCommit}, {"HEAD~3", inRecentCommit}, {"HEAD~1", inLastCommit}, {"HEAD", uncommitted}}

// wholeFile is the line number under which findChangedLines records an untracked file.
const wholeFile = -1

// findChangedLines returns the age of the recently changed lines of paths. A deletion marks the lines around it.
func findChangedLines(repo *gitops.Repo, paths []string) map[string]map[int]changeAge {
	ages := map[string]map[int]changeAge{}
	for _, filePath := range paths {
		ages[filePath] = map[int]changeAge{}
	}
	if !repo.IsRepository() || len(paths) == 0 {
		return ages
	}
	for _, base := range changeBases {
		diff, _ := repo.RunGit(append([]string{"--literal-pathspecs", "diff-index", "--patch", "--unified=0", "--inter-hunk-context=0", "--ignore-space-at-eol", base.revision, "--"}, paths...)...)
		var lineAges map[int]changeAge
		previous := ""
		for line := range strings.SplitSeq(diff, "\n") {
			if name, isHeader := strings.CutPrefix(line, "+++ "); isHeader && strings.HasPrefix(previous, "--- ") {
				lineAges = ages[strings.TrimPrefix(gitops.UnquotePath(strings.TrimSuffix(name, "\t")), "b/")]
			} else if fields := strings.Fields(line); strings.HasPrefix(line, "@@ ") && len(fields) > 2 && lineAges != nil {
				start, length, _ := strings.Cut(fields[2]+",1", ",")
				length, _, _ = strings.Cut(length, ",")
				first, _ := strconv.Atoi(start)
				count, _ := strconv.Atoi(length)
				for offset := range cmp.Or(count, 2) {
					lineAges[first+offset] = base.age
				}
			}
			previous = line
		}
	}
	untracked, _ := repo.RunGit(append([]string{"--literal-pathspecs", "ls-files", "-z", "--others", "--"}, paths...)...) // history is only a hint
	for _, filePath := range gitops.SplitRecords(untracked) {
		if ages[filePath] != nil {
			ages[filePath][wholeFile] = uncommitted
		}
	}
	return ages
}
