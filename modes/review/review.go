// Package review finds bugs in a change. It runs static checks, linters and tests,
// then sends the diff to a model in parts, with no tools. A model's claim becomes a
// finding only if it quotes a changed line, and a test proves it or further requests confirm it.
// The package never writes to the work tree, the index or a branch.
package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// Severity is the impact of a finding.
type Severity string

const (
	Low    Severity = "low"
	Medium Severity = "medium"
	High   Severity = "high"
)

// GetRank returns 1 for Low through 3 for High, and 0 for an unknown severity.
func (s Severity) GetRank() int {
	return slices.Index([]Severity{Low, Medium, High}, s) + 1
}

// Rule identifies the check that produced a finding.
type Rule string

const (
	RuleSecret   Rule = "secret"
	RuleConflict Rule = "conflict-marker"
	RuleSyntax   Rule = "syntax"
	RuleHugeFile Rule = "huge-file"
	RuleCaller   Rule = "broken-caller"
	RuleLint     Rule = "lint"
	RuleTest     Rule = "broken-test"
	RuleUntested Rule = "untested" // only in SARIF, which has no other form for Report.Untested
	RuleModel    Rule = "model"
)

// Status is the strength of the evidence for a claim of the model.
type Status string

const (
	StatusProved      Status = "proved"
	StatusConfirmed   Status = "confirmed"
	StatusUnconfirmed Status = "unconfirmed"
)

// A Finding is one reported problem. Path is relative to the repository root, Line
// refers to the new version, and secrets are masked in Message and Code.
type Finding struct {
	Path     string   `json:"path"`
	Line     int      `json:"line"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Code     string   `json:"code"`
	Removed  bool     `json:"removed,omitempty"` // Code was deleted at Line
	Rule     Rule     `json:"rule"`
	Status   Status   `json:"status,omitempty"` // set for RuleModel and RuleTest
	Proof    *Proof   `json:"proof,omitempty"`  // set for StatusProved
}

// A Proof is a test that fails after the change, and the reason why it should not.
type Proof struct {
	TestName string `json:"testName"`
	TestPath string `json:"testPath,omitempty"`
	TestCode string `json:"testCode,omitempty"` // "" if the project has the test
	Output   string `json:"output"`             // of the failure
	Basis    Basis  `json:"basis"`
	Quote    string `json:"quote,omitempty"` // the text that states the expectation
}

// Basis is the origin of the expectation of a Proof.
type Basis string

const (
	BasisExistingTest  Basis = "existing test"
	BasisCrash         Basis = "crash"
	BasisDocComment    Basis = "doc comment"
	BasisCaller        Basis = "caller"
	BasisCommitMessage Basis = "commit message"
)

// FormatText returns the proof as lines for a person or a model.
func (p *Proof) FormatText() string {
	indentLines := func(text string) string { return "\n  " + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n  ") }
	text := fmt.Sprintf("the %s says: %s", p.Basis, p.Quote)
	switch p.Basis {
	case BasisExistingTest:
		text = p.TestName + " fails only after the change"
	case BasisCrash:
		text = "the changed code crashes on this input, and did not before"
	default:
	}
	if p.TestCode != "" {
		text += "\ntest, for " + p.TestPath + ":" + indentLines(p.TestCode)
	}
	return "proved: " + text + "\noutput:" + indentLines(p.Output)
}

// A LineRange is the lines from Line to EndLine of the new version.
type LineRange struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	EndLine int    `json:"endLine"`
}

// An Omission is a file, or its part starting at Line, that was not reviewed.
type Omission struct {
	Path   string `json:"path"`
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`

	isModelFailure bool // the model was unavailable or its reply invalid, so another run may review this part
}

// A Report is the result of a review. It is incomplete if Unreviewed is non-empty.
type Report struct {
	Target     string     `json:"target"`
	Model      string     `json:"model,omitempty"`
	Findings   []Finding  `json:"findings"`
	Files      int        `json:"files"`      // number of changed files
	Skipped    []Omission `json:"skipped"`    // file types that are never sent to the model
	Unreviewed []Omission `json:"unreviewed"` // eligible, but not reviewed
	Parts      int        `json:"parts"`
	Cached     int        `json:"cached"`
	Discarded  int        `json:"discarded"` // claims that failed the quote check or the confirmation, and are not listed
	// Unconfirmed counts the claims that quote a changed line, but are neither proved nor confirmed.
	Unconfirmed int         `json:"unconfirmed"`
	Untested    []LineRange `json:"untested,omitempty"` // added lines that no test executes
	Warnings    []string    `json:"warnings,omitempty"` // evidence that could not be gathered
}

// NewReport returns an empty report whose lists marshal as [].
func NewReport(target string) Report {
	return Report{Target: target, Findings: []Finding{}, Skipped: []Omission{}, Unreviewed: []Omission{}}
}

// A Review is a change that has had its static checks and is ready for RunModel.
type Review struct {
	Report
	repo   *gitops.Repo
	target Target
	files  []*changedFile // files to send to the model
	// removedFiles are the deleted and renamed files.
	removedFiles []*changedFile
	firstPath    string // of all changed files

	requestCount int // sent to the model so far
}

// RunStaticChecks reads the change and runs the checks that need no model.
func RunStaticChecks(ctx context.Context, repo *gitops.Repo, target Target) (*Review, error) {
	r := &Review{Report: NewReport(target.Description), repo: repo, target: target}
	files, err := r.listChangedFiles(ctx)
	if err != nil {
		return nil, err
	}
	r.Files = len(files)
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r.firstPath = cmp.Or(r.firstPath, f.path)
		if f.oldPath != "" && (f.deleted || f.oldPath != f.path) {
			r.removedFiles = append(r.removedFiles, f)
		}
		switch skipReason, err := r.checkFile(f); {
		case err != nil:
			r.Unreviewed = append(r.Unreviewed, Omission{Path: f.path, Reason: err.Error()})
		case skipReason != "":
			r.Skipped = append(r.Skipped, Omission{Path: f.path, Reason: skipReason})
			f.lines, f.changes = nil, nil
		default:
			r.files = append(r.files, f)
		}
	}
	return r, nil
}

// NeedsModel reports whether any file remains for the model to review.
func (r *Review) NeedsModel() bool { return len(r.files) > 0 }

// MarkUnreviewed appends every file awaiting the model to Unreviewed, with reason.
func (r *Review) MarkUnreviewed(reason string) {
	for _, f := range r.files {
		r.Unreviewed = append(r.Unreviewed, Omission{Path: f.path, Reason: reason, isModelFailure: true})
	}
}
