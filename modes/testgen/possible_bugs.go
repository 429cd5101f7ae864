package testgen

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/mutation"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const maxFailureBytes = 500

// possibleBug is a candidate whose failure may be the fault of the code.
type possibleBug struct {
	target       *target
	isCrash      bool // otherwise it contradicts the documentation
	code, output string
}

var (
	// crashPattern matches the errors that the runtime raises for a fault of the code rather than for an argument of the wrong type.
	crashPattern = lazyregexp.Compile(`index out of range|slice bounds out of range|integer divide by zero|stack overflow|Maximum call stack|` +
		`\b(IndexError|KeyError|ZeroDivisionError|UnboundLocalError|NameError|RecursionError|ReferenceError)\b`)
	nullErrorPattern   = lazyregexp.Compile(`nil pointer dereference|entry in nil map|'NoneType' object|Cannot read properties of (undefined|null)`)
	nullValuePattern   = lazyregexp.Compile(`\b(nil|None|null|undefined|var|new)\b|\{|\(\)`)
	raisePattern       = lazyregexp.Compile(`\b(raise|throw|panic)\b`)
	wrongResultPattern = lazyregexp.Compile(`(?i)assert|expect|_test\.go:\d+: `)
)

// isCrash reports whether the source file raised an error that it neither raises on purpose nor documents.
// A null dereference counts only if the test cannot have supplied the null value, or an incomplete object.
func isCrash(c *candidate, output string) bool {
	source, function := c.target.source, c.target.function
	if _, trace, hasPanic := strings.Cut(output, "panic: "); hasPanic {
		output = trace
	}
	crash := crashPattern().FindString(output)
	_, arguments, _ := strings.Cut(c.Body, function.Name)
	if arguments, _, _ = strings.Cut(arguments, "\n"); crash == "" && c.target.entry == function && !strings.Contains(c.target.name, ".") && !nullValuePattern().MatchString(strings.TrimSuffix(arguments, "{")) && !strings.Contains(c.Body, "{}") {
		crash = nullErrorPattern().FindString(output)
	}
	if crash == "" || strings.Contains(source.GetText(getDocumentationSpan(function)), crash) {
		return false
	}
	for _, frame := range repomap.ParseFrames(output) {
		switch path.Base(frame.Path) {
		case path.Base(source.Path):
			return !raisePattern().MatchString(textedit.ExtractLines(source.Source, frame.Line, 1))
		case path.Base(c.file.Path):
			return false
		}
	}
	return false
}

// isWrongResult reports whether output is that of a failed assertion, as opposed to an error in the test.
func isWrongResult(output string) bool {
	return wrongResultPattern().MatchString(output) && !testErrorPattern().MatchString(output)
}

var testErrorPattern = lazyregexp.Compile(`\b(Name|Type|Attribute|Reference|Import|ModuleNotFound|Syntax)Error:|panic: `)

// failedCase is a test that ends with a failed assertion, or a table-driven test with one failing row.
type failedCase struct {
	body   string
	offset int // in body, of the assertion or the row
	output string
}

var (
	comparisonPattern = lazyregexp.Compile(`[=!]==? | is (not )?|\.to\w+\(|[rR]aises\(`)
	literalPattern    = lazyregexp.Compile(`"[^"]*"|'[^']*'|\b\d+(\.\d+)?\b|\b[A-Z]\w+Error\b`)
)

// findExpectedValue returns the span in f.body of the expected value: the rest of the line after
// the comparison or the last argument, or the value of the variable that stands there.
func (f failedCase) findExpectedValue() (span syntax.Span) {
	line, _, _ := strings.Cut(f.body[f.offset:], "\n")
	start, depth := 0, 0
	for index, character := range literalPattern().ReplaceAllStringFunc(line, func(literal string) string { return strings.Repeat("x", len(literal)) }) {
		switch {
		case strings.ContainsRune("([{", character):
			depth++
		case strings.ContainsRune(")]}", character):
			depth--
		case character == ',' && depth == 1:
			start = index + 1
		}
	}
	if matches := comparisonPattern().FindAllStringIndex(line, -1); matches != nil {
		start = len(strings.TrimRight(line[:matches[len(matches)-1][1]], " "))
	}
	if start == 0 {
		return span
	}
	span = syntax.Span{Start: f.offset + start, End: f.offset + len(line)}
	for _, operator := range []string{" =", " :="} {
		variable := normalizeValue(line[start:])
		if index := strings.LastIndex(f.body[:f.offset], variable+operator); index >= 0 && variable != "" {
			span.Start = index + len(variable+operator)
			span.End = span.Start + strings.IndexByte(f.body[span.Start:], '\n')
		}
	}
	return span
}

// normalizeValue removes the spaces of a value, the punctuation after it and the choice of quotes.
func normalizeValue(text string) string {
	return strings.TrimRight(strings.ReplaceAll(strings.Join(strings.Fields(text), ""), "'", `"`), "{});:,")
}

// contradictsDocumentation reports whether the first failure of c is more than a wrong guess, which most are. The
// model must predict the same value from the documentation without the body. Since it can repeat its mistake, Go
// must agree too: the documentation has the case's literals, or one small change to the function makes the case pass.
// A request or a run that fails is no evidence.
func (g *generator) contradictsDocumentation(ctx context.Context, c candidate) bool {
	source, function, failure := c.target.source, c.target.function, *c.firstFailure
	documentationSpan, span := getDocumentationSpan(function), failure.findExpectedValue()
	if documentationSpan.IsEmpty() || span.IsEmpty() || c.target.entry != function {
		return false
	}
	declaration := source.Source[function.GetFullSpan().Start:max(documentationSpan.End, function.Body.Start, function.NameSpan.End)]
	testLines, _ := c.file.language.formatTest(c.file, c.Test)
	reply, err := g.turn.Agent.Model.CompleteText(ctx, llm.TextRequest{
		Prefix:    textedit.TruncateMiddle(declaration, 2*maxDocumentationBytes) + "\n" + c.file.style.indentUnit + "...\n\n" + testLines[0] + "\n" + failure.body[:span.Start],
		MaxTokens: 2*llm.EstimateTokens(failure.body[span.Start:span.End]) + 2, Stop: []string{"\n"},
	})
	g.turn.RecordUsage(reply.Usage)
	if expected := normalizeValue(failure.body[span.Start:span.End]); err != nil || len(strings.Trim(expected, "([{")) == 0 || normalizeValue(reply.Content) != expected {
		return false
	}
	documentation := source.GetText(documentationSpan)
	isDocumented := func(code string) bool {
		return !slices.ContainsFunc(literalPattern().FindAllString(code, -1), func(literal string) bool {
			return !slices.Contains(literalPattern().FindAllString(strings.ReplaceAll(strings.ReplaceAll(documentation, `"""`, ""), "'", `"`), -1), strings.ReplaceAll(literal, "'", `"`))
		})
	}
	if literalPattern().MatchString(failure.body[span.Start:span.End]) && isDocumented(failure.body[min(span.Start, failure.offset):max(span.End, failure.offset)]) {
		return true
	}
	c.Body = failure.body
	mutants := slices.DeleteFunc(c.target.listMutants(), func(mutant mutation.Mutant) bool {
		return mutant.Kind != mutation.KindOperator && mutant.Kind != mutation.KindConstant // the other kinds can force any branch or result
	})
	for _, mutant := range mutants[:min(len(mutants), 2*maxMutantCount)] {
		if run, _, err := g.runCandidate(ctx, &c, &mutant, verify.RunOptions{Timeout: c.mutantTimeout}); err != nil || !run.Failed {
			return err == nil
		}
	}
	return false
}

func joinFailureOutput(run *verify.TestRun) (output string) {
	for _, failure := range run.ListFailures() {
		output += failure.Output + "\n"
	}
	if strings.TrimSpace(output) == "" {
		return run.Output
	}
	return output
}

// formatFailure returns the short form of the failures of run that may be shown and stored.
func formatFailure(run *verify.TestRun) string {
	if run.IsPrivate {
		return "(the output is private)"
	}
	output, _, _ := strings.Cut(joinFailureOutput(run), "\ngoroutine ")
	return textedit.TruncateMiddle(strings.TrimSpace(output), maxFailureBytes)
}

func (g *generator) formatPossibleBugs() (text string) {
	for _, bug := range g.possibleBugs {
		finding := "fails, and agrees with its documentation"
		if bug.isCrash {
			finding = "crashes it"
		}
		line, _ := bug.target.function.GetLineRange()
		text += fmt.Sprintf("Possible bug in %s (%s:%d). This test, which was not added, %s:\n\n```\n%s\n```\n\n```\n%s\n```\n\n",
			bug.target.name, bug.target.source.Path, line, finding, bug.code, strings.ReplaceAll(bug.output, g.turn.Agent.Repo.Root+"/", ""))
	}
	return strings.TrimSpace(text)
}
