// Package reviews measures how well a model reviews small changes, through
// package review and with a baseline prompt. Half of the changes contain a bug.
// They are built in, or generated from the history of a repository.
package reviews

import (
	"fmt"
	"strconv"

	"miniclaude/modes/review"
)

// The reviewers that are compared.
const (
	ReviewerPipeline   = "git mc review"
	ReviewerProving    = "with --prove"
	ReviewerProvedOnly = "proved findings only"
	ReviewerAllClaims  = "with --all"
	ReviewerBaseline   = "plain prompt"
)

// A Result is the score of one reviewer on one change. Findings are matched by their
// quoted line only, and several findings on the bug's lines count as one.
type Result struct {
	Name          string  `json:"name"`
	Reviewer      string  `json:"reviewer"`
	HasBug        bool    `json:"buggy"`
	IsBugFound    bool    `json:"found"`
	FalseFindings int     `json:"false"`
	IsUnparsable  bool    `json:"unreadable"`
	Seconds       float64 `json:"seconds"`
	// Findings are all those of --prove --all. They are set once for a change, if it is from a repository.
	Findings []review.Finding `json:"findings,omitempty"`
}

func (r Result) String() string {
	outcome := fmt.Sprintf("%d false", r.FalseFindings)
	switch {
	case r.IsBugFound:
		outcome = "found, " + outcome
	case r.HasBug:
		outcome = "missed, " + outcome
	}
	if r.IsUnparsable {
		outcome += ", unreadable reply"
	}
	return fmt.Sprintf("%s (%s): %s, %.0f s", r.Name, r.Reviewer, outcome, r.Seconds)
}

// A Report contains the completed results, even if Suite.Run returns an error.
type Report struct {
	Model   string   `json:"model"`
	Results []Result `json:"results"`
}

// BuildTable aggregates the results by reviewer.
func (r Report) BuildTable() (header []string, rows [][]string) {
	for _, reviewer := range []string{ReviewerPipeline, ReviewerProving, ReviewerProvedOnly, ReviewerAllClaims, ReviewerBaseline} {
		var changes, bugs, found, falseFindings, flaggedCleanChanges, unreadable int
		var seconds float64
		for _, result := range r.Results {
			if result.Reviewer == reviewer {
				changes, falseFindings, seconds = changes+1, falseFindings+result.FalseFindings, seconds+result.Seconds
				bugs, found = bugs+convertBoolToInt(result.HasBug), found+convertBoolToInt(result.IsBugFound)
				flaggedCleanChanges, unreadable = flaggedCleanChanges+convertBoolToInt(!result.HasBug && result.FalseFindings > 0), unreadable+convertBoolToInt(result.IsUnparsable)
			}
		}
		precision := "-"
		if found+falseFindings > 0 {
			precision = fmt.Sprintf("%.0f%%", 100*float64(found)/float64(found+falseFindings))
		}
		if changes > 0 {
			rows = append(rows, []string{reviewer, fmt.Sprintf("%d/%d", found, bugs), strconv.Itoa(falseFindings), precision,
				fmt.Sprintf("%d/%d", flaggedCleanChanges, changes-bugs), strconv.Itoa(unreadable), fmt.Sprintf("%.0f s", seconds)})
		}
	}
	return []string{"reviewer", "bugs found", "false findings", "precision", "clean flagged", "unreadable", "time"}, rows
}

func convertBoolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
