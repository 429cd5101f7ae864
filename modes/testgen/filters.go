package testgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/tools/mutation"
	"miniclaude/tools/textedit"
)

const (
	// repeatCount is the number of runs after the first that a test must pass.
	repeatCount = 2
	// maxMutantCount limits the runs that look for a mutant on which a test fails.
	maxMutantCount = 6
	maxRepairCount = 8
	maxRowCount    = 8
	minTestTimeout = 45 * time.Second
)

// rejection is why a candidate was not kept. It completes a sentence that starts with a number of tests.
type rejection string

const (
	rejectedAsIncomplete  rejection = "had no complete assertion"
	rejectedAsDuplicate   rejection = "repeated an earlier sample"
	rejectedAsFailing     rejection = "failed or did not compile"
	rejectedAsPossibleBug rejection = "showed a possible bug"
	rejectedAsRedundant   rejection = "covered no new line"
	rejectedAsWeak        rejection = "passed on every mutant"
	rejectedAsFlaky       rejection = "did not pass repeatedly"
	rejectedForFileWrites rejection = "wrote to the work tree"
	rejectedByCheck       rejection = "made the whole check fail"
)

var errUnencodable = errors.New("the test cannot be written in the file's encoding")

// candidate is a sampled test. Repairs only remove parts of its Body, and never change an expected value.
type candidate struct {
	Test
	target        *target
	file          *TestFile
	inserted      InsertedTest  // of the latest run
	firstFailure  *failedCase   // the first wrong result, before its removal
	mutantTimeout time.Duration // ends a mutant that loops
}

// evaluateCandidate applies the filters, and keeps c if it returns no rejection.
func (g *generator) evaluateCandidate(ctx context.Context, c *candidate) (rejection, error) {
	key := c.file.source.Path + strings.Join(strings.Fields(c.Body), " ")
	if g.seenBodies[key] {
		return rejectedAsDuplicate, nil
	}
	g.seenBodies[key] = true
	originalBody, status := c.Body, g.readStatus()
	run, reason, err := g.repairUntilPassing(ctx, c)
	if reason == "" && err == nil {
		reason, err = g.applyQualityFilters(ctx, c, run)
	}
	if err == nil && c.firstFailure != nil && reason != rejectedAsPossibleBug {
		if g.contradictsDocumentation(ctx, *c) {
			code := c.file.formatCode(Test{Name: c.Name, Body: c.firstFailure.body}, "")
			g.possibleBugs, reason = append(g.possibleBugs, possibleBug{target: c.target, code: code, output: c.firstFailure.output}), rejectedAsPossibleBug
		}
	}
	if g.cleanWrittenFiles(originalBody, status) {
		reason = cmp.Or(reason, rejectedForFileWrites)
	}
	if reason == "" && err == nil {
		g.keptTests = append(g.keptTests, keptTest{c.inserted.Test, c.file, run.Coverage})
		g.coverage, g.keptTexts[c.file.Path] = mergeCoverage(g.coverage, run.Coverage), c.inserted.Text
	}
	return reason, err
}

// repairUntilPassing runs c, and removes its failing statements or table rows until the rest passes. It returns that run, with coverage.
func (g *generator) repairUntilPassing(ctx context.Context, c *candidate) (*verify.TestRun, rejection, error) {
	for range maxRepairCount {
		run, inserted, err := g.runCandidate(ctx, c, nil, verify.RunOptions{HasCoverage: true})
		if err != nil {
			return nil, "", err
		}
		if c.mutantTimeout = 3*run.Duration + 5*time.Second; !run.Failed {
			return run, "", nil
		}
		if g.lastFailure = formatFailure(run); run.HasTimedOut {
			break
		}
		output := joinFailureOutput(run)
		if isCrash(c, output) {
			g.possibleBugs = append(g.possibleBugs, possibleBug{target: c.target, isCrash: true, code: inserted.Code, output: g.lastFailure})
			return nil, rejectedAsPossibleBug, nil
		}
		if fixed := FixGoDeclarations(inserted, output); fixed != c.Body {
			c.Body = fixed
			continue
		}
		if cases := findTable(c.Body); len(cases.rows) > 0 && hasFailedTest(run) {
			if err = g.removeFailingRows(ctx, c, cases); err != nil {
				return nil, "", err
			}
		} else {
			statements := splitStatements(c.Body)
			failedIndexes := findFailedStatements(statements, inserted, c.file.Path, output)
			c.recordFailure(run, strings.Join(statements[:failedIndexes[0]], ""), statements[failedIndexes[0]], "")
			c.Body = removeStatements(statements, failedIndexes)
		}
		if !hasAssertion(c.Body) {
			break
		}
	}
	return nil, rejectedAsFailing, nil
}

// findFailedStatements returns the sorted indexes of the statements that output refers to, or else that of the last.
func findFailedStatements(statements []string, test InsertedTest, testPath, output string) (indexes []int) {
	for _, frame := range repomap.ParseFrames(output) {
		if index := findStatement(statements, frame.Line-test.FirstBodyLine); index >= 0 && path.Base(frame.Path) == path.Base(testPath) {
			indexes = append(indexes, index)
		}
	}
	if len(indexes) == 0 {
		return []int{len(statements) - 1}
	}
	return slices.Sorted(slices.Values(indexes))
}

// removeFailingRows leaves c with the rows that pass on their own, or with no body if that settles nothing.
func (g *generator) removeFailingRows(ctx context.Context, c *candidate, cases table) error {
	var passing []string
	for _, row := range cases.rows[:min(len(cases.rows), maxRowCount)] {
		c.Body = cases.prefix + row + cases.suffix
		if run, _, err := g.runCandidate(ctx, c, nil, verify.RunOptions{}); err != nil {
			return err
		} else if run.Failed {
			c.recordFailure(run, cases.prefix, row, cases.suffix)
		} else {
			passing = append(passing, row)
		}
	}
	if c.Body = cases.prefix + strings.Join(passing, "") + cases.suffix; len(passing) == 0 || len(passing) == len(cases.rows) {
		c.Body = ""
	}
	return nil
}

// recordFailure sets firstFailure if run is the first with a wrong result. failedCode is the statement or row between prefix and suffix.
func (c *candidate) recordFailure(run *verify.TestRun, prefix, failedCode, suffix string) {
	if c.firstFailure != nil || !hasFailedTest(run) || !isWrongResult(joinFailureOutput(run)) {
		return
	}
	offset := len(prefix)
	for line := range strings.Lines(failedCode) {
		if strings.TrimSpace(line) != "" && !isComment(line) {
			break
		}
		offset += len(line)
	}
	c.firstFailure = &failedCase{prefix + failedCode + suffix, offset, formatFailure(run)}
}

// applyQualityFilters checks that c, which passed in run, covers new lines, fails on a mutant and passes again.
func (g *generator) applyQualityFilters(ctx context.Context, c *candidate, run *verify.TestRun) (rejection, error) {
	covered := run.Coverage[c.target.source.Path].Covered
	uncovered, _ := g.listUncoveredLines(c.target)
	newLines := slices.DeleteFunc(uncovered, func(line int) bool { return !slices.Contains(covered, line) })
	if len(newLines) == 0 {
		if index := slices.IndexFunc(g.targets, func(t *target) bool { return t != c.target && t.function == c.target.entry }); index >= 0 {
			caller := *g.targets[index] // the test may still cover the function that it calls
			c.target, caller.entry = &caller, nil
			return g.applyQualityFilters(ctx, c, run)
		}
		return rejectedAsRedundant, nil
	}
	isKilled := false
	for _, mutant := range selectMutants(c.target.listMutants(), covered, newLines) {
		mutantRun, _, err := g.runCandidate(ctx, c, &mutant, verify.RunOptions{Timeout: c.mutantTimeout})
		if err != nil {
			return "", err
		}
		if isKilled = hasFailedTest(mutantRun); isKilled {
			break
		}
	}
	if !isKilled {
		return rejectedAsWeak, nil
	}
	for range repeatCount {
		if repeated, _, err := g.runCandidate(ctx, c, nil, verify.RunOptions{}); err != nil || repeated.Failed {
			return rejectedAsFlaky, err
		}
	}
	return "", nil
}

// selectMutants returns mutants of executed lines, those of newLines first. The kinds alternate, starting with a changed result.
func selectMutants(mutants []mutation.Mutant, coveredLines, newLines []int) []mutation.Mutant {
	kinds := []mutation.Kind{mutation.KindReturn, mutation.KindCondition, mutation.KindStatement, mutation.KindOperator, mutation.KindConstant}
	mutants = slices.DeleteFunc(mutants, func(mutant mutation.Mutant) bool { return !slices.Contains(coveredLines, mutant.Line) })
	ranks, counts := map[mutation.Mutant][]int{}, map[[2]int]int{}
	for _, mutant := range mutants {
		group := [2]int{1, slices.Index(kinds, mutant.Kind)}
		if slices.Contains(newLines, mutant.Line) {
			group[0] = 0
		}
		ranks[mutant] = []int{group[0], counts[group], group[1]}
		counts[group]++
	}
	slices.SortStableFunc(mutants, func(a, b mutation.Mutant) int { return slices.Compare(ranks[a], ranks[b]) })
	return mutants[:min(len(mutants), maxMutantCount)]
}

// hasFailedTest reports whether a test ran and failed, as opposed to a build error or a timeout.
func hasFailedTest(run *verify.TestRun) bool {
	return !run.HasTimedOut && slices.ContainsFunc(run.ListFailures(), func(test verify.TestResult) bool { return !test.IsSuiteError })
}

// runCandidate runs c alone, with the kept tests in their files, on the source or on a mutant of it.
func (g *generator) runCandidate(ctx context.Context, c *candidate, mutant *mutation.Mutant, options verify.RunOptions) (*verify.TestRun, InsertedTest, error) {
	if c.inserted.Body != c.Body {
		c.inserted = c.file.InsertTest(cmp.Or(g.keptTexts[c.file.Path], c.file.Original), c.Test)
	}
	inserted, texts := c.inserted, map[string]string{c.file.Path: c.inserted.Text}
	if mutant != nil {
		texts[c.target.source.Path] = mutant.Apply(c.target.source.Source)
	}
	options.Files, options.Tests = []string{c.file.Path}, []verify.TestResult{{Name: inserted.Name}}
	options.Timeout = cmp.Or(options.Timeout, max(minTestTimeout, g.baseline.Duration))
	run, err := g.runTests(ctx, texts, options)
	return run, inserted, err
}

func (g *generator) runTests(ctx context.Context, texts map[string]string, options verify.RunOptions) (run *verify.TestRun, err error) {
	restoreErr := g.runWithTexts(texts, func() { run, err = g.runner.RunTests(ctx, options) })
	return run, cmp.Or(restoreErr, err)
}

// runWithTexts calls run while the files have the decoded texts, each in its own encoding.
func (g *generator) runWithTexts(texts map[string]string, run func()) error {
	contents := map[string][]byte{}
	for name, text := range texts {
		original, err := os.ReadFile(g.turn.Agent.Repo.GetAbsolutePath(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if contents[name], err = textedit.EncodeLikeOriginal(name, original, text); err != nil {
			return fmt.Errorf("%w: %w", errUnencodable, err)
		}
	}
	return g.turn.Verifier.Turn.RunWithFiles(contents, run)
}

func (g *generator) readStatus() (status gitops.Status) {
	if g.turn.Agent.Repo.IsRepository() {
		status, _ = g.turn.Agent.Repo.ReadStatus(false) // without it, no write is detected
	}
	return status
}

// cleanWrittenFiles reports whether a test wrote files, and removes the new ones. It attributes
// to the test only the paths that body names, since the user may save others in the meantime.
func (g *generator) cleanWrittenFiles(body string, before gitops.Status) (hasWritten bool) {
	after := g.readStatus()
	isWrittenByTest := func(name string) bool {
		return !slices.Contains(before.Changed, name) && !slices.Contains(before.Untracked, name) && endsStringLiteral(body, path.Base(name))
	}
	for _, name := range after.Untracked {
		if isWrittenByTest(name) {
			hasWritten = true
			if err := os.Remove(g.turn.Agent.Repo.GetAbsolutePath(name)); err != nil {
				g.emitNotice("a rejected test left a file: " + err.Error())
			}
		}
	}
	for _, name := range after.Changed {
		if isWrittenByTest(name) {
			hasWritten = true
			g.emitNotice("a rejected test changed " + name + "; git restore undoes that")
		}
	}
	return hasWritten
}

// mergeCoverage returns the union of the lines of a and b.
func mergeCoverage(a, b verify.Coverage) verify.Coverage {
	merged := verify.Coverage{}
	maps.Copy(merged, a)
	mergeLines := func(a, b []int) []int { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	for name, lines := range b {
		merged[name] = verify.FileCoverage{Executable: mergeLines(a[name].Executable, lines.Executable), Covered: mergeLines(a[name].Covered, lines.Covered)}
	}
	return merged
}

// endsStringLiteral reports whether a string literal in code is baseName, or a path that ends with it.
func endsStringLiteral(code, baseName string) bool {
	return regexp.MustCompile("[\"'`/]" + regexp.QuoteMeta(strings.ToValidUTF8(baseName, "")) + "[\"'`]").MatchString(code)
}
