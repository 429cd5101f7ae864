package review

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/modes/testgen"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const (
	sampledTestTimeout = 2 * time.Minute // includes the build
	maxCallerCount     = 3
	maxOfferedQuotes   = 5
)

// A claimProver tries to prove one claim about a function.
type claimProver struct {
	partReviewer
	claim       Finding
	changed     *changedFile
	file        *syntax.File
	function    *syntax.Definition
	oldFunction *syntax.Definition // nil if the change adds the function
	testFile    *testgen.TestFile
	callers     []statement
}

// A testOutcome is the result of a sampled test at one end of the change. If it neither passed nor failed, it did not run.
type testOutcome struct {
	testgen.InsertedTest
	run       *verify.TestRun
	hasPassed bool
	failure   *verify.TestResult
}

// testRemovedCode samples tests for each function that loses a line of code in part and has no claim.
// A model often overlooks such a bug, but can still write an input that reaches the line.
func (a partReviewer) testRemovedCode(ctx context.Context, part diffPart) error {
	for _, line := range part.lines {
		if line.sign != '-' || part.isMoved(line) || !codeLinePattern().MatchString(line.text) {
			continue
		}
		finding := a.buildFinding(part.path, line, claim{Severity: High})
		if slices.ContainsFunc(a.Findings, finding.isDuplicateOf) {
			continue
		}
		proof, err := a.proveClaim(ctx, finding)
		if err != nil {
			return err
		}
		if proof != nil {
			finding.Status, finding.Proof, finding.Message = StatusProved, proof, "without this line, the result contradicts the "+string(proof.Basis)
			if proof.Basis == BasisCrash {
				finding.Message = "without this line, the function can crash"
			}
			a.reportFinding(finding)
		}
	}
	return nil
}

// proveClaim samples tests for claim, and returns the first that proves it, or nil. A claim without a Message is tried once per function.
func (a partReviewer) proveClaim(ctx context.Context, claim Finding) (*Proof, error) {
	p := &claimProver{partReviewer: a, claim: claim, changed: a.findFile(claim.Path)}
	if filetype.IsTest(claim.Path) || !filetype.IsCode(claim.Path) {
		return nil, nil
	}
	project, err := a.Executor.openProject(ctx)
	if err != nil {
		return nil, err
	}
	if p.testFile, err = project.FindTestFile(claim.Path); err != nil {
		a.addWarning("claims in " + filetype.DetectLanguage(claim.Path) + " cannot be proved: " + err.Error())
		return nil, nil
	}
	p.file = syntax.Parse(claim.Path, p.changed.after)
	defer p.file.Close()
	for _, definition := range p.file.FindEnclosing(claim.Line) { // a test cannot call a nested function
		if definition.Kind == syntax.KindFunction {
			p.function = definition
		}
	}
	if p.function == nil || !p.testFile.CanCall(p.function) {
		return nil, nil
	}
	key := claim.Path + " " + p.function.GetQualifiedName()
	if claim.Message == "" && a.testedFunctions[key] {
		return nil, nil
	}
	a.testedFunctions[key] = true
	oldFile := p.file.Reparse(p.changed.before)
	defer oldFile.Close()
	for definition := range oldFile.Root.IterateDefinitions() {
		if definition.Kind == syntax.KindFunction && definition.GetQualifiedName() == p.function.GetQualifiedName() && definition.Variant == p.function.Variant {
			p.oldFunction = definition
		}
	}
	if p.callers, err = p.listCallers(ctx); err != nil {
		return nil, err
	}
	call, err := p.requestTriggeringCall(ctx)
	if err != nil {
		return nil, err
	}
	var triedBodies []string
	for _, instruction := range p.listInstructions(call) {
		code, err := p.sampleTest(ctx, instruction)
		if err != nil {
			return nil, err
		}
		test, err := p.testFile.ParseTest(p.function, code)
		if err != nil {
			continue
		}
		bodies := []string{test.Body}
		if p.oldFunction != nil { // only a new crash can prove anything without an assertion
			isGenerator := p.file.Language == "Python" && strings.Contains(p.function.GetText(), "yield ")
			bodies = append(bodies, listBoundaryBodies(test.Body, p.function.Name, p.file.Language, isGenerator)...)
		}
		for _, test.Body = range bodies {
			if slices.Contains(triedBodies, test.Body) {
				continue
			}
			if proof, err := p.tryTest(ctx, test); proof != nil || err != nil {
				return proof, err
			}
			triedBodies = append(triedBodies, test.Body)
		}
	}
	return nil, nil
}

// tryTest returns a Proof if test fails twice after the change, and its expectation has a Basis.
func (p *claimProver) tryTest(ctx context.Context, test testgen.Test) (*Proof, error) {
	current, err := p.runTest(ctx, newSide, test)
	if err == nil && current.run.HasSuiteError() {
		if test.Body = testgen.FixGoDeclarations(current.InsertedTest, current.run.Output); test.Body != current.Body {
			current, err = p.runTest(ctx, newSide, test)
		}
	}
	if err != nil || current.failure == nil {
		return nil, err
	}
	var baseline testOutcome
	if p.oldFunction != nil {
		if baseline, err = p.runTest(ctx, oldSide, test); err != nil {
			return nil, err
		}
	}
	proof := &Proof{
		TestName: current.Name, TestPath: p.testFile.Path, TestCode: secrets.MaskText(current.Code),
		Output: p.Executor.formatOutput(current.run, *current.failure), Basis: BasisCrash,
	}
	if !p.isNewCrash(current, baseline) {
		support, err := p.findSupport(ctx, current, baseline)
		if err != nil || support == nil {
			return nil, err
		}
		proof.Basis, proof.Quote = support.basis, support.text
	}
	if repeated, err := p.runTest(ctx, newSide, test); err != nil || repeated.failure == nil {
		return nil, err
	}
	return proof, nil
}

// runTest runs test in the checkout of one end, and restores the test file.
func (p *claimProver) runTest(ctx context.Context, s side, test testgen.Test) (outcome testOutcome, err error) {
	checkout, err := p.Executor.openCheckout(ctx, s)
	if err != nil {
		return outcome, err
	}
	testPath := p.testFile.Path
	original, _ := os.ReadFile(checkout.Repo.GetAbsolutePath(testPath)) // nil if it does not exist, which WriteFiles restores too
	outcome.InsertedTest = p.testFile.InsertTest(gitops.DecodeText(original), test)
	if err := checkout.WriteFiles(map[string][]byte{testPath: []byte(outcome.Text)}); err != nil {
		return outcome, err
	}
	options := verify.RunOptions{Files: []string{testPath}, Tests: []verify.TestResult{{Name: outcome.Name}}, Timeout: sampledTestTimeout}
	if outcome.run, err = p.Executor.runTests(ctx, s, "testing a claim", options); err != nil {
		return outcome, err
	}
	outcome.hasPassed = !outcome.run.Failed
	for _, result := range outcome.run.Tests {
		name, _, _ := strings.Cut(result.Name, "/")
		if result.IsSuiteError || name != outcome.Name && !strings.HasSuffix(result.Name, outcome.Name) {
			continue
		}
		outcome.hasPassed = result.Outcome == verify.Passed
		if result.Outcome == verify.Failed && (outcome.failure == nil || outcome.failure.Output == "") {
			result.Output = p.Executor.makePathsRelative(result.Output)
			outcome.failure = &result
		}
	}
	outcome.hasPassed = outcome.hasPassed && outcome.failure == nil
	return outcome, checkout.WriteFiles(map[string][]byte{testPath: original})
}

// isNewCrash reports whether the test ends in a runtime error below the claim's function, which it did not before the change.
// An error is deliberate if code raises it explicitly or the change mentions it, and expected if the signature changed.
func (p *claimProver) isNewCrash(current, baseline testOutcome) bool {
	kind := findCrashKind(current.failure.Output)
	hadNoCrash := baseline.hasPassed || baseline.failure != nil && findCrashKind(baseline.failure.Output) == ""
	if kind == "" || !hadNoCrash || p.oldFunction.GetSignature() != p.function.GetSignature() || strings.Contains(p.getStatedText(), kind) {
		return false
	}
	first, last := p.function.GetLineRange()
	isOriginChecked := false
	for _, frame := range parseStackTrace(current.failure.Output) {
		if isFramePath(frame, p.claim.Path) {
			frame.Path = p.claim.Path
		}
		lines := strings.Split(p.readNewText(frame.Path), "\n")
		switch {
		case isFramePath(frame, p.testFile.Path) || filetype.IsTest(frame.Path) && len(lines) > 1:
			return false
		case frame.Line > len(lines) || len(lines) == 1: // a library
		case !isOriginChecked && deliberateErrorPattern().MatchString(lines[frame.Line-1]):
			return false
		case frame.Path == p.claim.Path && first <= frame.Line && frame.Line <= last:
			return true
		default:
			isOriginChecked = true
		}
	}
	return false
}

// getStatedText returns what the change says about its intent: the commit messages, and the lines
// that it adds to tests, to prose and to the documentation of the function.
func (p *claimProver) getStatedText() string {
	text, documentation := p.commitMessages, getDocumentation(p.file, p.function)
	for _, f := range p.files {
		for _, change := range f.changes {
			content := strings.TrimSpace(commentMarkerPattern().ReplaceAllString(change.text, ""))
			if change.sign == '+' && (filetype.IsTest(f.path) || !filetype.IsCode(f.path) || f == p.changed && strings.Contains(documentation, content)) {
				text += "\n" + content
			}
		}
	}
	return text
}

// findSupport returns the statement from which the expectation of the failed assertion follows, or nil. The statement must
// contain the expected constants, and the change must not state the actual ones. The model then selects among those that remain.
func (p *claimProver) findSupport(ctx context.Context, current, baseline testOutcome) (*statement, error) {
	code := current.Code
	for _, frame := range parseStackTrace(current.failure.Output) {
		if lines := strings.Split(current.Text, "\n"); isFramePath(frame, p.testFile.Path) && current.FirstBodyLine <= frame.Line && frame.Line <= len(lines) {
			code = strings.Join(lines[current.FirstBodyLine-1:frame.Line], "\n")
			break
		}
	}
	if !strings.Contains(current.Body, p.function.Name+"(") {
		return nil, nil
	}
	literals := listExpectedLiterals(code, p.function.Name)
	if !baseline.hasPassed { // nothing shows that the model computed the expectation correctly, so it must be a stated example
		if literals == nil || !strings.Contains(code, p.function.Name+"(") {
			return nil, nil
		}
		literals = listLiterals(strings.Join(slices.DeleteFunc(strings.Split(code, "\n"), reportPattern().MatchString), "\n"))
	}
	statedText := p.getStatedText()
	for _, actual := range listActualLiterals(current.failure.Output, current.Code) {
		if baseline.hasPassed && containsLiteral(statedText, actual) {
			return nil, nil
		}
	}
	statements := slices.Concat(splitSentences(BasisDocComment, getDocumentation(p.file, p.function)), p.callers, splitSentences(BasisCommitMessage, p.commitMessages))
	if !baseline.hasPassed {
		statements = slices.DeleteFunc(statements, func(s statement) bool {
			return s.basis == BasisCaller || baseline.failure != nil && s.basis != BasisCommitMessage && !strings.Contains(statedText, s.text)
		})
	}
	return p.selectStatement(ctx, code, selectSupportingStatements(statements, literals))
}

type quoteReply struct{ Quote *int }

func (q *quoteReply) isComplete() bool { return q.Quote != nil }

// selectStatement has the model choose the one of statements that requires what code asserts, if any does.
func (p *claimProver) selectStatement(ctx context.Context, code string, statements []statement) (*statement, error) {
	if statements = statements[:min(len(statements), maxOfferedQuotes)]; len(statements) == 0 {
		return nil, nil
	}
	prompt, numbers := "A test of "+p.function.GetSignature()+":\n"+code+"\n\nQuotes:\n", []int{0}
	for index := range statements {
		statements[index].text = secrets.MaskText(statements[index].text)
		prompt, numbers = prompt+fmt.Sprintf("%d. %s\n", index+1, statements[index].text), append(numbers, index+1)
	}
	prompt += "\nWhich quote requires the result that the last assertion expects for its input? Answer in JSON with its number, or 0 if none does."
	choices, _ := json.Marshal(numbers)
	schema := `{"type":"object","properties":{"quote":{"type":"integer","enum":` + string(choices) + `}},"required":["quote"],"additionalProperties":false}`
	var reply quoteReply
	if err := p.requestCached(ctx, []llm.Message{llm.NewUserMessage(secrets.MaskText(prompt))}, schema, &reply); err != nil || *reply.Quote < 1 || *reply.Quote > len(statements) {
		return nil, err
	}
	return &statements[*reply.Quote-1], nil
}

// listCallers returns unchanged lines, outside tests, that use the result of the function.
func (p *claimProver) listCallers(ctx context.Context) (callers []statement, err error) {
	paths, err := p.listMentioningPaths(ctx, []string{p.function.Name})
	for _, filePath := range paths {
		if filetype.IsTest(filePath) || filetype.IsVendored(filePath) || filetype.DetectLanguage(filePath) != p.file.Language || len(callers) == maxCallerCount {
			continue
		}
		for index, line := range strings.Split(p.readNewText(filePath), "\n") {
			isCall := strings.Contains(line, p.function.Name+"(") && strings.ContainsAny(line, "=<>") && listLiterals(removeCallArguments(line, p.function.Name)) != nil
			if isCall && len(callers) < maxCallerCount && !p.isAddedLine(filePath, index+1) && !strings.Contains(line, p.function.GetSignature()) {
				callers = append(callers, statement{BasisCaller, formatExcerpt(line)})
			}
		}
	}
	return callers, err
}
