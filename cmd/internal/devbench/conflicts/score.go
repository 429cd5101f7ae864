package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// score counts resolutions. A reordered one has the committed non-blank lines, in another order or with other blank lines.
type score struct{ exactCount, reorderedCount, differentCount int }

func (s score) formatTotals() string {
	return fmt.Sprintf("%d exact, %d reordered, %d different", s.exactCount, s.reorderedCount, s.differentCount)
}

type scoreTable map[string]score

// recordResult compares lines with the committed resolution of s, and counts the result in each of rows.
func (t scoreTable) recordResult(s sample, lines []string, rows ...string) {
	sortNonBlank := func(lines []string) []string {
		return slices.DeleteFunc(slices.Sorted(slices.Values(lines)), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	isExact, hasSameLines := slices.Equal(lines, s.expected), slices.Equal(sortNonBlank(lines), sortNonBlank(s.expected))
	for _, row := range rows {
		counts := t[row]
		switch {
		case isExact:
			counts.exactCount++
		case hasSameLines:
			counts.reorderedCount++
		default:
			counts.differentCount++
		}
		t[row] = counts
	}
	if *isVerbose && !isExact && rows[0] != baselineRow {
		fmt.Printf("### %s: %s %.10s %s:%d\n%s--- result\n%s--- committed\n%s", rows[0], s.source.Repository, s.source.Merge, s.file.Path, s.conflict.Line,
			formatMarkers(s.conflict.Versions), strings.Join(lines, ""), strings.Join(s.expected, ""))
	}
}

func (t scoreTable) printRows() {
	fmt.Printf("%-50s %8s %6s %9s %9s %7s\n", "method", "resolved", "exact", "reordered", "different", "exact %")
	for _, row := range slices.Sorted(maps.Keys(t)) {
		counts := t[row]
		total := counts.exactCount + counts.reorderedCount + counts.differentCount
		fmt.Printf("%-50s %8d %6d %9d %9d %7.1f\n", row, total, counts.exactCount, counts.reorderedCount, counts.differentCount, 100*float64(counts.exactCount)/float64(total))
	}
}
