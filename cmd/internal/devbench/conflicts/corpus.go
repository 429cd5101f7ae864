package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"miniclaude/gitops"
	"miniclaude/modes/resolve"
)

// conflictedFile is a file that conflicts when a merge commit is replayed.
type conflictedFile struct {
	Repository, Merge, Path string
	Stages                  resolve.Stages
	Markers, Committed      []byte
	History                 resolve.History
}

// extractConflicts replays the two-parent merges of the repository at path in a temporary clone.
func extractConflicts(path string) (files []conflictedFile, err error) {
	directory, err := os.MkdirTemp("", "conflicts")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	clone := (&gitops.Repo{Root: directory}).NewCommand(context.Background(), "clone", "--quiet", "--shared", "--no-checkout", "--", path, ".")
	clone.Env = append(clone.Env, "GIT_ALLOW_PROTOCOL=file")
	if _, err := gitops.CaptureOutput(clone); err != nil {
		return nil, err
	}
	repo, err := gitops.Open(directory)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	out, err := repo.RunGit("rev-list", "--all", "--merges", "--max-parents=2")
	for merges := strings.Fields(out); len(merges) > 0; {
		cmd := repo.NewCommand(context.Background(), "-c", "merge.conflictStyle=merge", "merge-tree", "--stdin", "--no-messages")
		var input strings.Builder
		for _, merge := range merges {
			fmt.Fprintf(&input, "%s^1 %[1]s^2\n", merge)
		}
		cmd.Stdin = strings.NewReader(input.String())
		out, mergeErr := gitops.CaptureOutput(cmd)
		results := strings.Split(out, "\x00\x00")
		results = results[:len(results)-1]
		for i, result := range results {
			files = append(files, readConflictedFiles(repo, filepath.Base(path), merges[i], gitops.SplitRecords(result))...)
		}
		if merges = merges[len(results):]; len(merges) > 0 { // git stops at unrelated histories or a missing object
			fmt.Fprintf(os.Stderr, "skipping merge %s: %v\n", merges[0], mergeErr)
			merges = merges[1:]
		}
	}
	return files, err
}

// readConflictedFiles reads one result of merge-tree: its status, its tree and the stages of its conflicts.
func readConflictedFiles(repo *gitops.Repo, name, merge string, records []string) (files []conflictedFile) {
	for _, unmerged := range gitops.ParseUnmergedFiles(records[2:]) {
		stages, stagesErr := resolve.ReadStages(repo, unmerged)
		markers, markersErr := repo.ReadBlob(records[1] + ":" + unmerged.Path)
		committed, committedErr := repo.ReadBlob(merge + ":" + unmerged.Path)
		if cmp.Or(stagesErr, markersErr, committedErr) == nil {
			files = append(files, conflictedFile{name, merge, unmerged.Path, stages, markers, committed, resolve.ReadHistory(repo, merge+"^1", merge+"^2", unmerged.Path)})
		}
	}
	return files
}

// findCommittedLines returns the lines of committed between the context of c. It returns
// false if the author also changed that context, or committed the markers.
func findCommittedLines(file *resolve.File, c *resolve.Conflict, committed []string) ([]string, bool) {
	const contextLineCount = 20
	before, after := file.GetContext(c, contextLineCount)
	reverseLines := func(lines []string) []string {
		lines = slices.Clone(lines)
		slices.Reverse(lines)
		return lines
	}
	starts := findBestMatches(reverseLines(committed), reverseLines(before))
	if len(starts) != 1 {
		return nil, false
	}
	rest := committed[len(committed)-starts[0]:]
	ends := findBestMatches(rest, after)
	if len(ends) != 1 {
		return nil, false
	}
	return rest[:ends[0]], !slices.ContainsFunc(rest[:ends[0]], func(line string) bool { return strings.HasPrefix(line, "<<<<<<<") })
}

// findBestMatches returns the indexes of lines at which the longest prefix of context starts. That
// prefix must contain a letter or be all of context. An empty context matches the end of lines.
func findBestMatches(lines, context []string) (indexes []int) {
	if len(context) == 0 {
		return []int{len(lines)}
	}
	bestLength := 1 + slices.IndexFunc(context, func(line string) bool { return strings.ContainsFunc(line, unicode.IsLetter) })
	bestLength = cmp.Or(bestLength, len(context))
	for i := range lines {
		length := 0
		for length < len(context) && i+length < len(lines) && lines[i+length] == context[length] {
			length++
		}
		if length > bestLength {
			bestLength, indexes = length, nil
		}
		if length == bestLength {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// keepsMergedLines reports whether committed has all the text between the conflicts of file, in order.
func keepsMergedLines(file *resolve.File, committed []string) bool {
	rest := strings.Join(committed, "")
	for i, c := range file.Conflicts {
		before, after := file.GetContext(c, math.MaxInt32)
		hasBefore := true
		var hasAfter bool
		if i == 0 {
			rest, hasBefore = strings.CutPrefix(rest, strings.Join(before, ""))
		}
		if _, rest, hasAfter = strings.Cut(rest, strings.Join(after, "")); !hasBefore || !hasAfter {
			return false
		}
	}
	return true
}
