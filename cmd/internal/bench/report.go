package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"miniclaude/cmd/internal/bench/repotasks"
)

// Result is the outcome of one task.
type Result struct {
	Task          string  `json:"task"`
	Language      string  `json:"language,omitempty"`
	Kind          string  `json:"kind,omitempty"`
	Level         string  `json:"level,omitempty"`
	Solved        bool    `json:"solved"`
	FailureReason string  `json:"fault,omitempty"`
	Seconds       float64 `json:"seconds"`
	TimedOut      bool    `json:"timed_out"`
	ExitCode      int     `json:"exit"`
	LoadAverage   float64 `json:"load,omitempty"` // the machine's load average when the agent ended
	Counts        `json:"counts,omitzero"`

	Grade *repotasks.Grade `json:"grade,omitempty"` // nil for the built-in tasks
}

func (r Result) String() string {
	text := fmt.Sprintf("%s: solved in %.0f s", r.Task, r.Seconds)
	if !r.Solved {
		text = fmt.Sprintf("%s: not solved in %.0f s, %s", r.Task, r.Seconds, r.FailureReason)
	}
	if r.TimedOut {
		text += " (stopped at the time limit)"
	}
	return text
}

// Report is the outcome of a run.
type Report struct {
	Settings Settings `json:"settings"`
	Results  []Result `json:"results"`
	Skipped  []string `json:"skipped,omitempty"` // tasks whose toolchain is missing
}

// FormatJSON returns the report in the format that is saved and printed.
func (r Report) FormatJSON() string {
	data, _ := json.MarshalIndent(r, "", "  ") // marshalling strings and finite numbers cannot fail
	return string(data) + "\n"
}

// SumResults returns the number of solved tasks and the time spent on all tasks.
func (r Report) SumResults() (solvedCount int, seconds float64) {
	for _, result := range r.Results {
		if seconds += result.Seconds; result.Solved {
			solvedCount++
		}
	}
	return solvedCount, seconds
}

// BuildTable aggregates the results by language, kind and level, followed by a total row.
func (r Report) BuildTable() (header []string, rows [][]string) {
	if r.Settings.Repository != nil {
		return r.buildRepositoryTable()
	}
	header = []string{"tasks", "solved", "timed out", "seconds", "per solved"}
	if r.Settings.Agent.EmitsEvents {
		header = append(header, "tokens in", "out", "invalid calls", "loops")
	}
	for _, getGroupName := range []func(Result) string{
		func(r Result) string { return r.Language },
		func(r Result) string { return r.Kind },
		func(r Result) string { return "level " + r.Level },
	} {
		groups := map[string][]Result{}
		for _, result := range r.Results {
			if result.Language != "" {
				groups[getGroupName(result)] = append(groups[getGroupName(result)], result)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			rows = append(rows, buildSummaryRow(name, groups[name])[:len(header)])
		}
	}
	return header, append(rows, buildSummaryRow("all", r.Results)[:len(header)])
}

func buildSummaryRow(name string, results []Result) []string {
	solved, seconds := Report{Results: results}.SumResults()
	var timedOut int
	var total Counts
	for _, result := range results {
		if result.TimedOut {
			timedOut++
		}
		total.PromptTokens += result.PromptTokens
		total.ReplyTokens += result.ReplyTokens
		total.InvalidCalls += result.InvalidCalls
		total.Loops += result.Loops
	}
	return []string{
		name, fmt.Sprintf("%d/%d", solved, len(results)), strconv.Itoa(timedOut), fmt.Sprintf("%.0f", seconds), formatQuotient(seconds, solved),
		strconv.Itoa(total.PromptTokens), strconv.Itoa(total.ReplyTokens), strconv.Itoa(total.InvalidCalls), strconv.Itoa(total.Loops),
	}
}

// formatQuotient returns total divided by count and rounded, or "-" if count is 0.
func formatQuotient(total float64, count int) string {
	if count == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", total/float64(count))
}
