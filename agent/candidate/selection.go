package candidate

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

// lostLinesWeight lowers the score of a patch after which the failing tests skip an exit that they took before.
const lostLinesWeight = 0.5

var (
	constantConditionPattern = lazyregexp.Compile(`(?im)(\b(if|elif|and|or|not)\s|\bif\s*\(|\bif\b.*;|&&|\|\||!)\s*(true|false)\b\s*([:{)&|?]|and\b|or\b|$)|\bif\s*\(?\s*(\d+|None|null)\s*\)?\s*[:{]`)
	comparisonPattern        = lazyregexp.Compile(`(?m)([\w.]+)\s*(?:[=!]==?|[<>]=?|\bis\b)\s*([\w.]+)\s*(?:[:{)&|;]|and\b|or\b|$)`)
	handlerPattern           = lazyregexp.Compile(`\b(except|catch|recover|suppress|rescue)\b|\b_\s*:?=[^=]`)
	errorExitPattern         = lazyregexp.Compile(`\b(raise|throw|panic)\b|\breturn\b.*(\berr\b|\bErr|[eE]rrorf?\(|errors\.New)`)
	exitPattern              = lazyregexp.Compile(`^\s*(return|raise|throw|panic|continue|break)\b`)
	conditionPattern         = lazyregexp.Compile(`\b(if|elif|case|when|return)\b`)
	literalPattern           = lazyregexp.Compile(`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\b\d[\d.]*\b`)
)

// applySelectionRules returns why p must not be committed although it passes, or "". It may lower the
// score of p, and it decides isComplete. The work tree must have p.
func (r *round) applySelectionRules(ctx context.Context, p *passingPatch, timeout time.Duration) (reason string, err error) {
	f, testText := p.function, ""
	for _, failure := range r.localization.Failures {
		testText += failure.Definition + "\n" + failure.Test.Output + "\n"
	}
	if reason = findSuspiciousEdit(f, p.text, testText); reason != "" || len(r.localization.ExecutedLines) == 0 {
		return reason, nil
	}
	listExecutedLines := func(tests []verify.TestResult) (lines []int, isKnown bool, err error) {
		run, err := r.Runner.RunTests(ctx, verify.RunOptions{Tests: tests, HasCoverage: true, Timeout: 2 * timeout})
		if err != nil {
			return nil, false, err
		}
		return f.selectBodyLines(run.Coverage[f.Path].Covered, p.firstLine, p.text), run.Coverage != nil, nil
	}
	if !f.isNew {
		after, isKnown, err := listExecutedLines(r.failures)
		if err != nil {
			return "", err
		}
		lost, hasGain := compareExecutedLines(f.text, p.text, f.selectBodyLines(r.localization.ExecutedLines[f.Path], f.FirstLine, f.text), after)
		if isKnown && len(lost) > 0 && !hasGain {
			if !slices.ContainsFunc(lost, exitPattern().MatchString) && !isCoveredByCheck(p, lost, listExecutedLines) {
				return "stops the faulty code from running", ctx.Err()
			}
			p.score *= lostLinesWeight
		}
	}
	if !p.isComplete {
		lines, isKnown, err := listExecutedLines(p.remaining)
		p.isComplete = isKnown && len(lines) == 0
		return "", err
	}
	return "", nil
}

// isCoveredByCheck reports whether other tests still execute lines, so that p has not disabled them.
func isCoveredByCheck(p *passingPatch, lines []string, listExecutedLines func([]verify.TestResult) ([]int, bool, error)) bool {
	indexes, _, _ := listExecutedLines(nil)
	patched := slices.Collect(strings.Lines(p.text))
	return !slices.ContainsFunc(lines, func(line string) bool {
		return !slices.ContainsFunc(indexes, func(index int) bool { return patched[index] == line })
	})
}

// selectBodyLines converts the line numbers that lie in text, a version of f that starts at
// firstLine, to 0-based indexes. It omits the header, which also runs when the file is loaded.
func (f *function) selectBodyLines(numbers []int, firstLine int, text string) (indexes []int) {
	lineCount := textedit.CountLines(text)
	firstIndex := min(strings.Count(f.text[:f.bodyStart], "\n")+1, lineCount-1)
	for _, number := range numbers {
		if index := number - firstLine; index >= firstIndex && index < lineCount {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// compareExecutedLines returns the unchanged lines that ran only before a patch, and whether one ran only after it.
func compareExecutedLines(oldText, newText string, before, after []int) (lost []string, hasGain bool) {
	edits, offset, shift := diffLines(oldText, newText), 0, 0
	for index, line := range slices.Collect(strings.Lines(oldText)) {
		for len(edits) > 0 && edits[0].end <= offset {
			shift += strings.Count(edits[0].replacement, "\n") - strings.Count(oldText[edits[0].start:edits[0].end], "\n")
			edits = edits[1:]
		}
		if len(edits) == 0 || offset < edits[0].start {
			switch ranBefore, ranAfter := slices.Contains(before, index), slices.Contains(after, index+shift); {
			case ranBefore && !ranAfter:
				lost = append(lost, line)
			case ranAfter && !ranBefore:
				hasGain = true
			}
		}
		offset += len(line)
	}
	return lost, hasGain
}

// findSuspiciousEdit returns how text, a new version of f, may pass the tests without fixing the fault, or "".
func findSuspiciousEdit(f *function, text, testText string) string {
	countIncrease := func(pattern *regexp.Regexp) int {
		return len(pattern.FindAllStringIndex(text, -1)) - len(pattern.FindAllStringIndex(f.text, -1))
	}
	switch errorExitIncrease := countIncrease(errorExitPattern()); {
	case countIncrease(constantConditionPattern()) > 0 || countSelfComparisons(text) > countSelfComparisons(f.text):
		return "makes a condition constant"
	case !f.isNew && (errorExitIncrease < 0 || errorExitIncrease == 0 && countIncrease(handlerPattern()) > 0):
		return "swallows an error"
	case countIncrease(literalPattern()) > 0 && hasTestValue(f, text, testText):
		return "special-cases a value of the test"
	}
	return ""
}

func countSelfComparisons(code string) (count int) {
	for _, match := range comparisonPattern().FindAllStringSubmatch(code, -1) {
		if match[1] == match[2] {
			count++
		}
	}
	return count
}

// hasTestValue reports whether text compares with or returns a literal that the test has, and the file does not.
func hasTestValue(f *function, text, testText string) bool {
	testLiterals := literalPattern().FindAllString(testText, -1)
	for line := range strings.Lines(text) {
		if strings.Contains(f.text, line) || !conditionPattern().MatchString(line) || errorExitPattern().MatchString(line) {
			continue
		}
		for _, literal := range literalPattern().FindAllString(line, -1) {
			value := strings.Trim(literal, `"'`)
			isCommon := len(value) <= 1 && value != literal || slices.Contains([]string{"0", "1", "2"}, value)
			isInFile := value != literal && strings.Contains(f.source, value) || f.hasName(value)
			if !isCommon && !isInFile && slices.ContainsFunc(testLiterals, func(other string) bool { return strings.Trim(other, `"'`) == value }) {
				return true
			}
		}
	}
	return false
}

// selectWinner returns the best of passing, with the others that it does not clearly beat as its alternatives.
func selectWinner(passing []*passingPatch) *passingPatch {
	if len(passing) == 0 {
		return nil
	}
	rankCompleteness := func(p *passingPatch) int {
		if p.isComplete {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(passing, func(a, b *passingPatch) int {
		return cmp.Or(rankCompleteness(a)-rankCompleteness(b), len(a.run.ListFailures())-len(b.run.ListFailures()), cmp.Compare(b.score, a.score))
	})
	winner := passing[0]
	for _, other := range passing[1:] {
		if len(other.run.ListFailures()) == len(winner.run.ListFailures()) && other.score >= winner.score*alternativeScoreShare && !other.includesPatch(winner.patch) {
			winner.alternatives = append(winner.alternatives, FileChange{other.function.Path, other.function.source, other.function.formatSource(other.text)})
		}
	}
	return winner
}

// includesPatch reports whether p makes every change of other.
func (p patch) includesPatch(other patch) bool {
	edits := diffLexemes(p.function.text, p.text)
	return p.function == other.function && !slices.ContainsFunc(diffLexemes(p.function.text, other.text), func(edit textEdit) bool { return !slices.Contains(edits, edit) })
}
