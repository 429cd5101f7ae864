package testgen

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"miniclaude/agent/verify"
)

// formatReport lists the kept tests, the coverage before and after, the rejections and the possible bugs.
func (g *generator) formatReport() string {
	before, after := g.baseline.Coverage, g.baseline.Coverage
	namesByPath, isTested := map[string][]string{}, map[string]bool{}
	for _, test := range g.keptTests {
		after, isTested[test.file.source.Path] = mergeCoverage(after, test.coverage), true
		namesByPath[test.file.Path] = append(namesByPath[test.file.Path], "`"+test.Name+"`")
	}
	text := fmt.Sprintf("Added %s of %d sampled:\n", english.Plural(len(g.keptTests), "test", ""), g.sampleCount)
	for _, name := range slices.Sorted(maps.Keys(namesByPath)) {
		text += fmt.Sprintf("- `%s`: %s\n", name, strings.Join(namesByPath[name], ", "))
	}
	text += "\nLine coverage:\n"
	for _, name := range slices.Sorted(maps.Keys(isTested)) {
		text += formatCoverageChange("`"+name+"`", verify.Coverage{name: before[name]}, verify.Coverage{name: after[name]})
	}
	if len(after) > len(isTested) {
		text += formatCoverageChange("all measured files", before, after)
	}
	if len(g.rejectionCounts) > 0 {
		text += "\nRejected: " + g.formatRejections() + ".\n"
	}
	if g.hasTimedOut {
		text += "\nSampling stopped at mc.searchTimeout; repeat the task for more tests.\n"
	}
	return strings.TrimSpace(text + "\n" + g.formatPossibleBugs())
}

func formatCoverageChange(label string, before, after verify.Coverage) string {
	beforeCount, _ := before.CountLines()
	afterCount, lineCount := after.CountLines()
	return fmt.Sprintf("- %s: %d%% -> %d%% (%d -> %d of %d lines)\n", label, 100*beforeCount/lineCount, 100*afterCount/lineCount, beforeCount, afterCount, lineCount)
}

func (g *generator) formatRejections() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(g.rejectionCounts)) {
		parts = append(parts, fmt.Sprintf("%d %s", g.rejectionCounts[reason], reason))
	}
	return strings.Join(parts, ", ")
}

// explainEmptyResult returns why no test was kept, and what the user can do.
func (g *generator) explainEmptyResult() string {
	const prefix, describeHint = "no test was added: ", "to add one anyway, describe what it must check"
	switch {
	case g.sampleCount == 0 && g.hasTimedOut:
		return prefix + "mc.searchTimeout ended before the first one was checked; raise it"
	case g.sampleCount == 0 && len(g.untestableNames) > 0:
		return prefix + "the uncovered functions (" + strings.Join(g.untestableNames[:min(len(g.untestableNames), 5)], ", ") +
			") are not exported, too long, or have nothing to mutate; " + describeHint
	case g.sampleCount == 0:
		return prefix + "the existing tests leave no line of those functions uncovered; " + describeHint
	}
	text := fmt.Sprintf("%sof %d sampled, %s", prefix, g.sampleCount, g.formatRejections())
	if g.hasTimedOut {
		text += "; raise mc.searchTimeout, name a simpler function, or try a stronger model"
	} else {
		text += "; " + describeHint + ", or try a stronger model"
	}
	if g.rejectionCounts[rejectedAsFailing]+g.rejectionCounts[rejectedByCheck] > 0 {
		text += "\nThe last failure:\n" + g.lastFailure
	}
	return text
}
