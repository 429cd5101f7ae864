package guided

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/verify"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
	"miniclaude/tools/textedit"
)

const (
	maxSuspects     = 5
	maxSuspectLines = 3
	maxValueBytes   = 160
	// tieRatio is the share of a score above which the ranking is too imprecise to prefer the higher one.
	tieRatio = 0.7
)

// Evidence is the result of running the tests. It is stored, so it has no source text except the assertion.
type Evidence struct {
	HasFailure bool      `json:"failed,omitempty"`
	Test       string    `json:"test,omitempty"` // empty if the output names no test
	Assertion  string    `json:"assertion,omitempty"`
	Expected   string    `json:"expected,omitempty"`
	Actual     string    `json:"actual,omitempty"` // the failure message, if Expected is empty
	Suspects   []Suspect `json:"suspects,omitempty"`
}

// Suspect is a function that may have the fault.
type Suspect struct {
	Path      string `json:"path"`
	Name      string `json:"name"`
	FirstLine int    `json:"first"`
	LastLine  int    `json:"last"`
	Lines     []int  `json:"lines,omitempty"` // those with about the highest score, the likeliest first
	IsTied    bool   `json:"tied,omitempty"`  // the next suspect has about the same score
}

// GatherEvidence localises the failures of run. If focus, the learner's text, names some of the failing tests, the others are ignored.
func GatherEvidence(ctx context.Context, runner *verify.TestRunner, run *verify.TestRun, focus string) (*Evidence, error) {
	evidence := &Evidence{HasFailure: run.Failed}
	if !run.Failed {
		return evidence, nil
	}
	failures, focusText, message := run.ListFailures(), newAllowlist(focus), run.Output
	if named := slices.DeleteFunc(slices.Clone(failures), func(t verify.TestResult) bool { return !focusText.hasText(t.Name) }); len(named) > 0 {
		failures = named
	}
	result, err := faultloc.Localize(ctx, runner, faultloc.Request{Run: run, Failures: failures})
	if err != nil {
		return nil, err
	}
	if len(result.Failures) > 0 {
		failure := result.Failures[max(0, slices.IndexFunc(result.Failures, func(f faultloc.Failure) bool { return f.Expected != "" }))]
		evidence.Assertion, message = formatValue(failure.Assertion), failure.Test.Output
		evidence.Expected, evidence.Actual = formatValue(failure.Expected), formatValue(failure.Actual)
		if !failure.Test.IsSuiteError {
			evidence.Test = formatValue(failure.Test.Name)
		}
	}
	evidence.Actual = cmp.Or(evidence.Actual, formatValue(verify.StripVolatileText(strings.ReplaceAll(extractMessage(message), runner.GetRepo().Root+"/", ""))))
	if run.IsPrivate {
		evidence.Expected, evidence.Actual = "", ""
	}
	evidence.Suspects = convertSuspects(result.Suspects)
	return evidence, nil
}

// extractMessage returns the line of a failure's output that states the error, without the stack trace.
func extractMessage(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if index := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "E  ") }); index >= 0 { // pytest
		return lines[index][1:]
	}
	if strings.HasPrefix(lines[0], "Traceback (") {
		return lines[len(lines)-1]
	}
	// The Go compiler prints the package's name first.
	return lines[max(0, slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "# ") }))]
}

// formatValue returns text as one short line with secrets masked.
func formatValue(text string) string {
	return textedit.TruncateLine(strings.Join(strings.Fields(secrets.MaskText(text)), " "), maxValueBytes)
}

func convertSuspects(ranked []faultloc.Suspect) (suspects []Suspect) {
	ranked = slices.DeleteFunc(slices.Clone(ranked), func(s faultloc.Suspect) bool { return s.Name == "" || filetype.IsTest(s.Path) })
	for i, s := range ranked[:min(len(ranked), maxSuspects)] {
		suspect := Suspect{Path: s.Path, Name: s.Name, FirstLine: s.FirstLine, LastLine: s.LastLine, IsTied: i+1 < len(ranked) && ranked[i+1].Score >= tieRatio*s.Score}
		for _, line := range s.Lines {
			if line.Score >= tieRatio*s.Lines[0].Score {
				suspect.Lines = append(suspect.Lines, line.Number)
			}
		}
		suspects = append(suspects, suspect)
	}
	return suspects
}

func (e *Evidence) isFailure() bool { return e != nil && e.HasFailure }
