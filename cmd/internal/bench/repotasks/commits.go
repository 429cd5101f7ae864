package repotasks

import (
	"context"
	"path"
	"strconv"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/tools/filetype"
)

const (
	maxScannedCommits    = 2000
	maxCommitSourceFiles = 3
	maxCommitSourceLines = 40
)

// Commit is a commit with one parent that changed both source code and tests.
type Commit struct {
	ID, Parent gitops.ID
	Subject    string
	// SourcePaths is code, and TestPaths includes test data. Documentation and manifests are in neither.
	SourcePaths, TestPaths []string
	SourceLineCount        int // added plus deleted
}

// ListSmallCommits returns, newest first, the commits among the last 2000 ancestors of HEAD that
// changed tests and at most 40 lines of source code in at most 3 files. It runs no tests.
func ListSmallCommits(ctx context.Context, repo *gitops.Repo) (commits []Commit, err error) {
	log, err := gitops.CaptureOutput(repo.NewCommand(ctx, "log", "--no-merges", "--min-parents=1", "--max-count="+strconv.Itoa(maxScannedCommits),
		"--numstat", "--no-renames", "--no-textconv", "--no-show-signature", "--no-color", "-z", "--format=%x00commit %H %P %s", "HEAD", "--"))
	if err != nil {
		return nil, err
	}
	var scanned []Commit
	for _, record := range gitops.SplitRecords(log) {
		if fields := strings.SplitN(record, " ", 4); fields[0] == "commit" && len(fields) == 4 {
			scanned = append(scanned, Commit{ID: gitops.ParseID(fields[1]), Parent: gitops.ParseID(fields[2]), Subject: fields[3]})
		} else if fields := strings.SplitN(strings.TrimPrefix(record, "\n"), "\t", 3); len(fields) == 3 && len(scanned) > 0 {
			scanned[len(scanned)-1].addChangedFile(fields[2], fields[0], fields[1])
		}
	}
	for _, commit := range scanned {
		if len(commit.TestPaths) > 0 && commit.SourceLineCount > 0 && commit.SourceLineCount <= maxCommitSourceLines && len(commit.SourcePaths) <= maxCommitSourceFiles {
			commits = append(commits, commit)
		}
	}
	return commits, nil
}

// addChangedFile records one line of git's --numstat output, whose counts are "-" for a binary file.
func (c *Commit) addChangedFile(name, addedCount, deletedCount string) {
	switch {
	case isTestPath(name):
		c.TestPaths = append(c.TestPaths, name)
	case isSourcePath(name):
		added, _ := strconv.Atoi(addedCount)
		deleted, _ := strconv.Atoi(deletedCount)
		c.SourcePaths, c.SourceLineCount = append(c.SourcePaths, name), c.SourceLineCount+added+deleted
	}
}

func isTestPath(name string) bool { return verify.IsTestFile(name, "") }

func isSourcePath(name string) bool {
	return filetype.IsCode(name) && !isTestPath(name) && !filetype.IsVendored(name) && !strings.HasPrefix(path.Base(name), ".")
}
