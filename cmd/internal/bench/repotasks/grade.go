package repotasks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/worktree"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// Verdict classifies an agent's work on a task.
type Verdict string

// The values of Verdict.
const (
	VerdictNoPatch     Verdict = "no_patch"
	VerdictWrong       Verdict = "wrong"
	VerdictUnconfirmed Verdict = "unconfirmed" // the tests pass, and nothing shows whether the patch is correct
	VerdictCorrect     Verdict = "correct"
)

// Grade is the evaluation of an agent's work on a task.
type Grade struct {
	Verdict        Verdict `json:"verdict"`
	TestsPass      bool    `json:"tests_pass"` // those that the agent could see
	IsIdentical    bool    `json:"identical"`  // to the original source, by tokens
	IsCommitted    bool    `json:"committed"`
	HasHiddenTests bool    `json:"hidden_tests"`
	// GainedLineCount is the coverage that correct work added in a KindTests task. The removed file had LostLineCount.
	GainedLineCount int `json:"lines_gained,omitempty"`
	LostLineCount   int `json:"lines_lost,omitempty"`

	Reason string `json:"-"` // why Verdict is not VerdictCorrect; details follow the first line
	Diff   string `json:"-"`
}

// Submission is an agent's checkout, with its state before the agent ran.
type Submission struct {
	*worktree.Checkout
	initialFiles fileSet
	initialTree  gitops.ID
}

// StartSubmission creates the checkout for task in directory and records its files.
func (s *Suite) StartSubmission(ctx context.Context, task *Task, directory string) (*Submission, error) {
	checkout, err := s.createCheckout(ctx, task, directory)
	if err != nil {
		return nil, err
	}
	submission := &Submission{Checkout: checkout}
	if submission.initialTree, err = checkout.Repo.ResolveRevision("HEAD^{tree}"); err != nil {
		return nil, err
	}
	submission.initialFiles, err = submission.readFiles()
	return submission, err
}

// readFiles reads the initial and the new regular files, except hidden ones, where agents store their state.
func (s *Submission) readFiles() (fileSet, error) {
	paths, _ := s.Repo.ListFiles() // if the agent damaged the git directory, only the initial files are compared
	files := fileSet{}
	for _, name := range slices.AppendSeq(paths, maps.Keys(s.initialFiles)) {
		if _, isRead := files[name]; isRead || strings.Contains("/"+name, "/.") {
			continue
		}
		info, err := os.Lstat(s.Repo.GetAbsolutePath(name))
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if files[name], err = os.ReadFile(s.Repo.GetAbsolutePath(name)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	return files, nil
}

// listChanges returns the files that the agent created, modified or deleted.
func (s *Submission) listChanges() (fileSet, error) {
	files, err := s.readFiles()
	changes := fileSet{}
	for name := range s.initialFiles.mergeFiles(files) {
		if before, after := s.initialFiles[name], files[name]; !bytes.Equal(before, after) || (before == nil) != (after == nil) {
			changes[name] = after
		}
	}
	return changes, err
}

func (s *Suite) getGradingTimeout() time.Duration {
	return 20*s.cache.Baseline.Duration + 3*time.Minute
}

// GradeSubmission evaluates the files of submission in a new checkout.
func (s *Suite) GradeSubmission(ctx context.Context, task *Task, submission *Submission) (Grade, error) {
	changes, err := submission.listChanges()
	if err != nil {
		return Grade{}, err
	}
	grade := Grade{Verdict: VerdictWrong, HasHiddenTests: len(task.HiddenTests) > 0, LostLineCount: task.LostLineCount}
	tree, _ := submission.Repo.ResolveRevision("HEAD^{tree}") // zero if the agent damaged the git directory
	grade.IsCommitted = !tree.IsZero() && tree != submission.initialTree
	sources, tests := fileSet{}, fileSet{}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		switch {
		case isSourcePath(name):
			sources[name] = changes[name]
		case isTestPath(name):
			tests[name] = changes[name]
		case submission.initialFiles[name] == nil: // such as the output of a build
			continue
		}
		grade.Diff += gitops.FormatDiff(name, submission.initialFiles[name], changes[name])
	}
	switch {
	case grade.Diff == "":
		grade.Verdict, grade.Reason = VerdictNoPatch, "nothing changed"
	case task.Kind == KindTests:
		err = s.gradeAddedTests(ctx, task, submission.initialFiles, sources, tests, &grade)
	case len(sources) == 0:
		grade.Reason = "no source file changed"
	default:
		err = s.gradeRepair(ctx, task, submission.initialFiles, sources, &grade)
	}
	return grade, err
}

// describeFailure returns "" if run passed with at least testCount tests.
func (s *Suite) describeFailure(run *checkoutRun, testCount int) string {
	if run.Failed {
		return s.formatFailures(run)
	}
	if run.CountExecutedTests() < testCount {
		return fmt.Sprintf("only %d of %d tests ran", run.CountExecutedTests(), testCount)
	}
	return ""
}

// gradeRepair runs the task's own tests and configuration on the agent's sources.
func (s *Suite) gradeRepair(ctx context.Context, task *Task, initialFiles, sources fileSet, grade *Grade) error {
	submitted, original := fileSet{}, fileSet{}
	for name := range sources.mergeFiles(task.Solution) {
		submitted[name], original[name] = initialFiles[name], initialFiles[name]
	}
	submitted, original = submitted.mergeFiles(sources), original.mergeFiles(task.Solution)
	files, options := task.Files.mergeFiles(sources), verify.RunOptions{Timeout: s.getGradingTimeout()}
	run, err := s.runTests(ctx, task.Revision, files, options)
	if err != nil {
		return err
	}
	if failure := s.describeFailure(run, task.TestCount-task.WithheldCount); failure != "" {
		grade.Reason = "the tests fail\n" + failure
		return nil
	}
	if grade.TestsPass = true; grade.HasHiddenTests {
		if run, err = s.runTests(ctx, task.Revision, files.mergeFiles(task.HiddenTests), options); err != nil {
			return err
		}
		if failure := s.describeFailure(run, task.TestCount); failure != "" {
			grade.Reason = "the tests pass, but the hidden tests fail\n" + failure
			return nil
		}
	}
	grade.Verdict, grade.IsIdentical = VerdictUnconfirmed, haveSameTokens(submitted, original)
	switch {
	case grade.IsIdentical:
		grade.Verdict = VerdictCorrect
	case !grade.HasHiddenTests:
		grade.Reason = "the tests pass, but the patch is not the original and the task has no hidden tests"
	case task.MutatedLine != "" && task.countMutatedLines(submitted[task.Path]) >= task.countMutatedLines(task.Files[task.Path]):
		grade.Reason = "the tests pass, but the mutated line is unchanged"
	default:
		grade.Verdict = VerdictCorrect
	}
	return nil
}

func (s *Suite) gradeAddedTests(ctx context.Context, task *Task, initialFiles, sources, tests fileSet, grade *Grade) error {
	if len(sources) > 0 {
		grade.Reason = "source code changed\n" + strings.Join(slices.Sorted(maps.Keys(sources)), "\n")
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		if initialFiles[name] != nil && !preservesTests(name, string(initialFiles[name]), string(tests[name])) {
			grade.Reason = "existing tests changed\n" + name
			return nil
		}
	}
	run, err := s.runTests(ctx, task.Revision, task.Files.mergeFiles(tests), verify.RunOptions{HasCoverage: true, Timeout: s.getGradingTimeout()})
	if err != nil {
		return err
	}
	if failure := s.describeFailure(run, task.TestCount); failure != "" {
		grade.Reason = "the tests fail\n" + failure
		return nil
	}
	grade.TestsPass, grade.GainedLineCount = true, max(0, len(run.Coverage[task.Path].Covered)-task.CoveredLineCount)
	if grade.Verdict = VerdictCorrect; grade.GainedLineCount == 0 {
		grade.Verdict, grade.Reason = VerdictUnconfirmed, "the tests pass, but cover no new line"
	}
	return nil
}

// preservesTests reports whether after has the tokens of every function and test call of before.
// A file without a grammar must only have grown at its end.
func preservesTests(name, before, after string) bool {
	if !syntax.HasGrammar(name) {
		return strings.HasPrefix(after, before)
	}
	beforeFile, afterFile := syntax.Parse(name, before), syntax.Parse(name, after)
	defer beforeFile.Close()
	defer afterFile.Close()
	afterTokens := joinTokens(afterFile, syntax.Span{End: len(after)}, false)
	for definition := range beforeFile.Root.IterateDefinitions() {
		isTest := definition.Kind == syntax.KindFunction || isLeafCall(definition)
		if isTest && !strings.Contains(afterTokens, joinTokens(beforeFile, definition.Span, false)) {
			return false
		}
	}
	return true
}

// isLeafCall reports whether definition is a call such as it("sums", ...), rather than a group of those.
func isLeafCall(definition *syntax.Definition) bool {
	isCall := func(d *syntax.Definition) bool { return d.Kind == syntax.KindCall }
	return isCall(definition) && !slices.ContainsFunc(slices.Collect(definition.IterateDefinitions()), isCall)
}

// haveSameTokens reports whether the files of a and b differ only in comments and formatting.
func haveSameTokens(a, b fileSet) bool {
	normalizeSource := func(name string, content []byte) string {
		if !syntax.HasGrammar(name) {
			return gitops.DecodeText(content)
		}
		file := syntax.Parse(name, gitops.DecodeText(content))
		defer file.Close()
		return joinTokens(file, syntax.Span{End: len(file.Source)}, filetype.DetectLanguage(name) == "Python")
	}
	for name := range a.mergeFiles(b) {
		if normalizeSource(name, a[name]) != normalizeSource(name, b[name]) {
			return false
		}
	}
	return true
}

// joinTokens returns the tokens in span without comments, each followed by NUL. If
// hasSignificantIndentation is set, it includes the indentation of the lines outside brackets.
func joinTokens(file *syntax.File, span syntax.Span, hasSignificantIndentation bool) string {
	var joined strings.Builder
	bracketDepth := 0
	for _, token := range file.ListTokens(span) {
		text := file.GetText(token.Span)
		if token.Kind == syntax.TokenComment || strings.TrimSpace(text) == "" {
			continue
		}
		if hasSignificantIndentation && bracketDepth == 0 && file.StartsLine(token.Start) {
			joined.WriteString("\n" + file.GetIndentation(token.Start))
		}
		switch text {
		case "(", "[", "{":
			bracketDepth++
		case ")", "]", "}":
			bracketDepth--
		}
		joined.WriteString(text + "\x00")
	}
	return joined.String()
}
