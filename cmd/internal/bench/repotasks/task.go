// Package repotasks generates benchmark tasks from a repository whose tests pass, and grades
// an agent's work on them. It only reads that repository.
package repotasks

import (
	"maps"
	"strings"

	"miniclaude/gitops"
)

// Kind is the origin of a task.
type Kind string

// The kinds of Task.
const (
	KindMutation Kind = "mutation" // one syntactic mutation that makes tests fail
	KindCommit   Kind = "commit"   // the parent of a past commit, with that commit's tests
	KindBody     Kind = "body"     // a function whose body is removed
	KindTests    Kind = "tests"    // a module whose test file is removed
)

// Kinds lists every Kind, in the order in which tasks run.
var Kinds = []Kind{KindMutation, KindCommit, KindBody, KindTests}

// DescribeRequirement returns what a repository needs to yield a task of kind k.
func (k Kind) DescribeRequirement() string {
	return map[Kind]string{
		KindMutation: "each needs a mutation of a function that makes a test fail",
		KindCommit:   "each needs a small commit whose tests fail on its parent and pass on it, with today's dependencies",
		KindBody:     "each needs a function of 3 to 30 lines that two or more tests depend on",
		KindTests:    "each needs line coverage, and a test file that alone covers 3 or more lines of a module",
	}[k]
}

// fileSet maps slash-separated paths to contents. A nil content is an absent file.
type fileSet map[string][]byte

// mergeFiles returns a copy of f with the files of overlay added or replaced.
func (f fileSet) mergeFiles(overlay fileSet) fileSet {
	merged := fileSet{}
	maps.Copy(merged, f)
	maps.Copy(merged, overlay)
	return merged
}

// Task is a validated task, as it is cached.
type Task struct {
	Name     string `json:"name"` // such as "mutation-01" or "commit-02-1a2b3c4"
	Kind     Kind   `json:"kind"`
	Language string `json:"language"`
	Prompt   string `json:"prompt"`
	// Description says what was changed. It is hidden from the agent.
	Description string `json:"description"`

	// The agent receives Revision with Files applied.
	Revision gitops.ID `json:"revision"`
	Files    fileSet   `json:"files"`

	// Solution has the original source files.
	Solution fileSet `json:"solution,omitempty"`
	// HiddenTests has the complete version of each test file from which failing tests were withheld.
	HiddenTests fileSet `json:"hidden_tests,omitempty"`
	// TestCount is the number of tests that run with Solution and HiddenTests, or in KindTests at the start.
	TestCount int `json:"test_count"`
	// WithheldCount is how many fewer tests run without HiddenTests, at most.
	WithheldCount int `json:"withheld_count,omitempty"`

	// Path is the file with the mutation or the removed body, or the module to test.
	Path string `json:"path,omitempty"`
	// MutatedLine is the text of the line with the mutation.
	MutatedLine string `json:"mutated_line,omitempty"`
	// CoveredLineCount is the coverage of Path at the start of a KindTests task.
	CoveredLineCount int `json:"covered_lines,omitempty"`
	// LostLineCount is the number of further lines of Path that the removed test file covered.
	LostLineCount int `json:"lost_lines,omitempty"`
}

// countMutatedLines returns the number of lines of source that equal t.MutatedLine, ignoring indentation.
func (t Task) countMutatedLines(source []byte) (count int) {
	for line := range strings.Lines(string(source)) {
		if strings.TrimSpace(line) == t.MutatedLine {
			count++
		}
	}
	return count
}
