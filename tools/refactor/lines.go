package refactor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// lineHunk is a run of lines that differ between the file and the code.
type lineHunk struct {
	firstLine          int // 0-based, in the file
	oldLines, newLines []string
}

// mergeLines merges code into a file that has no grammar. The code may be the
// whole file, an excerpt with unchanged lines around the change, or lines that
// each have the key of one line. Any other loss of lines is rejected.
func mergeLines(request MergeRequest) (string, error) {
	source, code := strings.TrimSuffix(request.Source, "\n")+"\n", strings.TrimRight(request.Code, "\n")+"\n"
	lines := slices.Collect(strings.Lines(source))
	hunks, hasCommonText := listLineHunks(source, code)
	var merged []string
	offset := 0
	for _, hunk := range hunks {
		end := hunk.firstLine + len(hunk.oldLines)
		isAtEdge := hunk.firstLine == 0 || end == len(lines)
		replacement, isKeyed := replaceByKey(hunk.oldLines, hunk.newLines)
		switch {
		case isKeyed:
		case isAtEdge && len(hunk.newLines) == 0 && strings.TrimSpace(strings.Join(hunk.oldLines, "")) != "" && !containsAll(code, hunk.oldLines):
			replacement = hunk.oldLines // an excerpt omits the start or the end
		case containsAll(code, hunk.oldLines), // blank or moved lines
			!isAtEdge && len(hunk.newLines) > 0 && len(hunk.oldLines) <= 2*len(hunk.newLines)+1,
			isAtEdge && len(hunk.oldLines) <= len(hunk.newLines) && (hasCommonText || len(lines) == 1):
			replacement = hunk.newLines
		default:
			return "", fmt.Errorf("the code would delete lines %d-%d of %s; repeat the lines that stay, or replace exactly the text that is to go", hunk.firstLine+1, end, request.Path)
		}
		for index, line := range hunk.oldLines {
			if number := hunk.firstLine + index + 1; !request.IsVisible(number, number) && !slices.Contains(replacement, line) {
				return "", &UnseenError{fmt.Sprintf("%.40q", strings.TrimSpace(line)), hunk.firstLine + 1, end}
			}
		}
		merged, offset = append(append(merged, lines[offset:hunk.firstLine]...), replacement...), end
	}
	result := strings.Join(append(merged, lines[offset:]...), "")
	if !strings.HasSuffix(request.Source, "\n") {
		result = strings.TrimSuffix(result, "\n")
	}
	return result, nil
}

func listLineHunks(source, code string) (hunks []lineHunk, hasCommonText bool) {
	lineNumber, isInHunk := 0, false
	for _, change := range diff.Do(source, code) {
		lines := slices.Collect(strings.Lines(change.Text))
		if change.Type == diffmatchpatch.DiffEqual {
			lineNumber, isInHunk = lineNumber+len(lines), false
			hasCommonText = hasCommonText || strings.Trim(change.Text, " \t\n{}[]") != ""
			continue
		}
		if !isInHunk {
			hunks, isInHunk = append(hunks, lineHunk{firstLine: lineNumber}), true
		}
		if hunk := &hunks[len(hunks)-1]; change.Type == diffmatchpatch.DiffInsert {
			hunk.newLines = append(hunk.newLines, lines...)
		} else {
			hunk.oldLines, lineNumber = append(hunk.oldLines, lines...), lineNumber+len(lines)
		}
	}
	return hunks, hasCommonText
}

func containsAll(code string, lines []string) bool {
	return !slices.ContainsFunc(lines, func(line string) bool {
		return strings.TrimSpace(line) != "" && !strings.Contains("\n"+code, "\n"+line)
	})
}

// replaceByKey replaces, for each of newLines, the one old line that has the
// same text up to its colon or equals sign. It reports false unless each has one.
func replaceByKey(oldLines, newLines []string) (replaced []string, isKeyed bool) {
	getKey := func(line string) string { return line[:strings.IndexAny(line, ":=")+1] }
	indexesByKey := map[string][]int{}
	for index, line := range oldLines {
		indexesByKey[getKey(line)] = append(indexesByKey[getKey(line)], index)
	}
	replaced = slices.Clone(oldLines)
	for _, line := range newLines {
		indexes := indexesByKey[getKey(line)]
		if getKey(line) == "" || len(indexes) != 1 {
			return nil, false
		}
		replaced[indexes[0]] = line
	}
	return replaced, len(newLines) > 0
}
