package cli

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
	"miniclaude/modes/review"
)

// reviewView renders a review as text, for the review command and the pre-commit hook.
type reviewView struct {
	term         *ui.Terminal
	prefix       string
	writeFinding func(finding string)
}

// runStaticChecks runs the checks that need no model and prints their findings.
func (v reviewView) runStaticChecks(ctx context.Context, repo *gitops.Repo, target review.Target) (*review.Review, error) {
	progress := v.term.StartProgress("reading " + target.Description)
	r, err := review.RunStaticChecks(ctx, repo, target)
	progress.Stop()
	if err != nil {
		return nil, err
	}
	for _, f := range r.Findings {
		v.printFinding(f)
	}
	return r, nil
}

// runStage displays progress while run executes, and then prints the findings that it added to r.
func (v reviewView) runStage(r *review.Review, label string, run func(setLabel func(string)) error) error {
	printedCount, progress := len(r.Findings), v.term.StartProgress(label)
	err := run(progress.SetLabel)
	progress.Stop()
	for _, f := range r.Findings[printedCount:] {
		v.printFinding(f)
	}
	return err
}

// printFinding prints f in compiler diagnostic format, so that editors can jump to it.
func (v reviewView) printFinding(f review.Finding) {
	proofText := ""
	if f.Proof != nil {
		proofText = "\n    " + strings.ReplaceAll(ui.SanitizeText(f.Proof.FormatText()), "\n", "\n    ")
	} else if f.Status == review.StatusUnconfirmed {
		f.Message = "unconfirmed: " + f.Message
	}
	if !v.term.IsTerminal() {
		f.Message, f.Code, proofText = escapeLocationPatterns(f.Message), escapeLocationPatterns(f.Code), escapeLocationPatterns(proofText)
	}
	style := map[review.Severity]func(string) string{review.High: v.term.StyleError, review.Medium: v.term.StyleWarning, review.Low: v.term.StyleDim}[f.Severity]
	text := fmt.Sprintf("%s: %s: %s", v.term.StyleBold(v.formatLocation(f.Path, f.Line)), style(string(f.Severity)), f.Message)
	if f.Removed {
		text += "\n    removed: " + f.Code
	} else if f.Code != "" {
		text += "\n    " + f.Code
	}
	v.writeFinding(text + proofText)
}

// escapeLocationPatterns inserts a space before the colon in x[1:2:3] or `"a" at 1: b`,
// which Vim's default errorformat would otherwise parse as a file name and line number.
func escapeLocationPatterns(text string) string {
	if !regexp.MustCompile(`:\d+:|\(\d+\):|".+"\D+\d+: `).MatchString(text) {
		return text
	}
	return regexp.MustCompile(`(\d\)?):`).ReplaceAllString(text, "$1 :")
}

// formatLocation returns "path:line" relative to the working directory, always on one line.
func (v reviewView) formatLocation(path string, line int) string {
	path = formatRelativePath(v.prefix, path)
	if line > 0 {
		path += ":" + strconv.Itoa(line)
	}
	return path
}

// warnUnreviewed lists the unreviewed locations, one warning per reason.
func (v reviewView) warnUnreviewed(report review.Report) {
	locationsByReason := map[string][]string{}
	for _, gap := range report.Unreviewed {
		locationsByReason[gap.Reason] = append(locationsByReason[gap.Reason], v.formatLocation(gap.Path, gap.Line))
	}
	for _, reason := range slices.Sorted(maps.Keys(locationsByReason)) {
		v.term.PrintWarning(fmt.Sprintf("not reviewed, because %s: %s", reason, joinLocations(locationsByReason[reason])))
	}
}

func (v reviewView) printUntestedLines(ranges []review.LineRange) {
	var locations []string
	for _, lines := range ranges {
		location := v.formatLocation(lines.Path, lines.Line)
		if lines.EndLine > lines.Line {
			location += "-" + strconv.Itoa(lines.EndLine)
		}
		locations = append(locations, location)
	}
	if locations != nil {
		v.term.PrintNotice("no test executes " + joinLocations(locations))
	}
}

func joinLocations(locations []string) string {
	const maxListedLocations = 10
	if extraCount := len(locations) - maxListedLocations; extraCount > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(locations[:maxListedLocations], ", "), extraCount)
	}
	return strings.Join(locations, ", ")
}

func (v reviewView) printSummary(report review.Report) {
	if report.Files == 0 {
		v.term.PrintNotice("nothing to review: no file changed")
		return
	}
	v.warnUnreviewed(report)
	for _, warning := range report.Warnings {
		v.term.PrintWarning(warning)
	}
	v.printUntestedLines(report.Untested)
	summaryParts := []string{fmt.Sprintf("%s in %s", english.Plural(len(report.Findings), "finding", ""), english.Plural(report.Files, "changed file", ""))}
	if len(report.Unreviewed) > 0 {
		summaryParts[0] = "incomplete: " + summaryParts[0]
	}
	if report.Model == "" {
		summaryParts = append(summaryParts, "without a model")
	} else {
		summaryParts = append(summaryParts, fmt.Sprintf("%s for %s (%d cached)", english.Plural(report.Parts, "part", ""), report.Model, report.Cached))
	}
	if report.Discarded > 0 {
		summaryParts = append(summaryParts, english.Plural(report.Discarded, "claim", "")+" discarded")
	}
	if report.Unconfirmed > 0 && !slices.ContainsFunc(report.Findings, func(f review.Finding) bool { return f.Status == review.StatusUnconfirmed }) {
		summaryParts[len(summaryParts)-1] += fmt.Sprintf(" (--all lists %d as unconfirmed)", report.Unconfirmed)
	}
	skipped := map[string]int{}
	for _, file := range report.Skipped {
		skipped[file.Reason]++
	}
	var skipCounts []string
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		skipCounts = append(skipCounts, fmt.Sprintf("%s: %d", reason, skipped[reason]))
	}
	if skipCounts != nil {
		summaryParts = append(summaryParts, fmt.Sprintf("%d skipped (%s)", len(report.Skipped), strings.Join(skipCounts, ", ")))
	}
	v.term.PrintNotice(strings.Join(summaryParts, "; "))
}
