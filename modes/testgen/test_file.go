package testgen

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"miniclaude/agent/verify"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// language is what differs between the supported languages. Its values are comparable.
type language interface {
	// findTestPath returns the conventional path for the tests of f.source.
	findTestPath(f *TestFile) string
	// detectStyle sets f.style from the neighbours and the manifests.
	detectStyle(f *TestFile)
	// canCall reports whether a test in f can reach function.
	canCall(f *TestFile, function *syntax.Definition) bool
	// getNames returns the name for a test of function, and that of its class or describe block, if the style has one.
	getNames(f *TestFile, function *syntax.Definition) (name, container string)
	// getHeaderPattern matches the first line of a test. Its first group that is not empty is the name.
	getHeaderPattern() *regexp.Regexp
	// formatTest returns the first and the last line of test, and those of its container, without indentation. A last line may be empty.
	formatTest(f *TestFile, test Test) (testLines, containerLines [2]string)
	// addImports returns after, a version of before that has gained code, with the imports that code needs.
	addImports(f *TestFile, before, after, code string) string
	// getDefaultExample returns a test for the prompt of a project that has none.
	getDefaultExample(f *TestFile) Test
}

// testStyle is how the neighbouring tests are written.
type testStyle struct {
	indentUnit   string
	framework    verify.Framework
	hasContainer bool

	goPackage                           string
	baseClass, classPrefix, classSuffix string // of unittest
	testFunction, quote, semicolon      string // of JavaScript
	hasArrowFunctions, isESModule       bool
}

// TestFile is the file for the tests of one source file.
type TestFile struct {
	Path     string
	Original string // the decoded text in the work tree; "" if the file does not exist

	project    *Project
	language   language
	source     *syntax.File
	neighbours []*syntax.File // the file itself first, unless it is empty
	style      testStyle
}

// Test is one test function.
type Test struct {
	Name      string
	Container string // the class or describe block; "" at the top level
	Body      string // whole lines, indented as the first of them
}

// InsertedTest is a test file with one more test.
type InsertedTest struct {
	Test                 // with a Name that is unique in the file
	Text          string // of the whole file, with LF line endings
	Code          string // the part of Text that is the test
	FirstBodyLine int    // 1-based, in Text
}

// CanCall reports whether a test in this file can reach function, which the source file defines.
func (f *TestFile) CanCall(function *syntax.Definition) bool { return f.language.canCall(f, function) }

// FormatHeader returns the start of a test of function, up to where a model continues it, and the line
// that opens its container, if the style has one. ParseTest accepts the header with the continuation.
func (f *TestFile) FormatHeader(function *syntax.Definition) string {
	var test Test
	test.Name, test.Container = f.language.getNames(f, function)
	testLines, containerLines := f.language.formatTest(f, test)
	header := testLines[0][:strings.LastIndex(testLines[0], test.Name)+len(test.Name)]
	if f.style.quote != "" { // a title starts with the function's name only outside its describe block
		header = f.style.testFunction + "(" + f.style.quote
		if test.Container == "" {
			header += test.Name
		}
	}
	if test.Container != "" {
		return containerLines[0] + "\n" + f.style.indentUnit + header
	}
	return header
}

// ParseTest extracts the first test in code, which a model wrote for function. It ignores the
// imports and the prose around it, and drops the unfinished statements of a truncated test.
func (f *TestFile) ParseTest(function *syntax.Definition, code string) (Test, error) {
	var test Test
	test.Name, test.Body, _ = splitTest(f.language, textedit.DecodeText([]byte(code)))
	defaultName, container := f.language.getNames(f, function)
	test.Name = strings.NewReplacer(`\'`, "'", `\"`, `"`, `\`, "").Replace(test.Name)
	if test.Container = container; strings.TrimSpace(test.Name) == "" {
		test.Name = defaultName
	}
	for statements := splitStatements(test.Body); len(statements) > 0; statements = statements[:len(statements)-1] {
		if test.Body = joinStatements(statements); !hasAssertion(statements[len(statements)-1]) {
			continue
		}
		snippet := syntax.ParseSnippet(f.Path, f.formatCode(Test{Name: test.Name, Body: test.Body}, ""))
		if snippet.Close(); snippet.Error == nil {
			if f.style.goPackage != "" {
				test.Body = f.fixGoQualifiers(test.Body)
			} else if f.style.quote != "" {
				test.Body = fixIdentityAssertions(test.Body)
			}
			return test, nil
		}
	}
	return test, errors.New("the reply has no test with a complete assertion")
}

// splitTest returns the name and the body of the first test in code, and whether a line follows the body.
func splitTest(testLanguage language, code string) (name, body string, isComplete bool) {
	match := testLanguage.getHeaderPattern().FindStringSubmatchIndex(code)
	if match == nil {
		return "", "", false
	}
	for group := 2; group < len(match) && name == ""; group += 2 {
		if match[group] >= 0 {
			name = code[match[group]:match[group+1]]
		}
	}
	header, rest, _ := strings.Cut(code[match[0]:], "\n")
	for line := range strings.Lines(rest) {
		if strings.TrimSpace(line) != "" && len(textedit.GetIndent(line)) <= len(textedit.GetIndent(header)) && !endsInsideString(body) {
			return name, body, true
		}
		body += line
	}
	return name, body, false
}

// formatCode returns test without its container, with indentation before its first line.
func (f *TestFile) formatCode(test Test, indentation string) string {
	testLines, _ := f.language.formatTest(f, test)
	code, body := indentation+testLines[0]+"\n", strings.Trim(test.Body, "\n")
	bodyIndentation, offset := textedit.GetIndent(body), 0
	for line := range strings.Lines(body) {
		if rest, isIndented := strings.CutPrefix(line, bodyIndentation); isIndented && strings.TrimSpace(line) != "" && !endsInsideString(body[:offset]) {
			code += indentation + f.style.indentUnit + rest
		} else {
			code += line
		}
		offset += len(line)
	}
	if testLines[1] != "" {
		code += "\n" + indentation + testLines[1]
	}
	return code
}

// formatWithContainer returns test inside a new container, if it has one.
func (f *TestFile) formatWithContainer(test Test) string {
	if test.Container == "" {
		return f.formatCode(test, "")
	}
	_, containerLines := f.language.formatTest(f, test)
	return strings.TrimSuffix(containerLines[0]+"\n"+f.formatCode(test, f.style.indentUnit)+"\n"+containerLines[1], "\n")
}

// InsertTest adds test and its imports to text, which is Original or the Text of an earlier insertion.
// Nothing else changes, except that an import statement may gain a name.
func (f *TestFile) InsertTest(text string, test Test) InsertedTest {
	file := syntax.Parse(f.Path, text)
	defer file.Close()
	test.Name = f.makeUniqueName(file, test.Name)
	offset, separator := len(strings.TrimRight(text, "\n")), "\n\n"
	code, block := f.formatCode(test, ""), f.formatWithContainer(test)
	if file.Language == "Python" {
		separator = "\n\n\n"
	}
	if test.Container != "" {
		code = f.formatCode(test, f.style.indentUnit)
	}
	for index, d := range file.Root.Members {
		if test.Container != "" && d.IsContainer && d.Kind != syntax.KindVariable && d.Name == test.Container && len(d.Members) > 0 && file.StartsLine(d.Members[0].Start) {
			last := d.Members[len(d.Members)-1]
			code = f.formatCode(test, file.GetIndentation(d.Members[0].Start))
			offset, separator, block = max(last.End, last.Trailer.End), "\n\n", code
			break
		}
		if index > 0 && strings.HasPrefix(d.GetText(), "if __name__") {
			offset = len(strings.TrimRight(text[:d.GetFullSpan().Start], "\n"))
		}
	}
	if offset == 0 {
		separator = ""
	}
	edited := text[:offset] + separator + block + text[offset:]
	if !strings.HasSuffix(edited, "\n") {
		edited += "\n"
	}
	edited = f.language.addImports(f, text, edited, f.formatWithContainer(test))
	return InsertedTest{test, edited, code, textedit.GetLineNumber(edited, max(strings.Index(edited, code), 0)) + 1}
}

// makeUniqueName adds a number to name if file, or in Go its package, has a test of that name.
func (f *TestFile) makeUniqueName(file *syntax.File, name string) string {
	tests, format := listTests(file), "%s_%d"
	if file.Language == "Go" {
		for _, sibling := range f.listGoSiblings() {
			tests = append(tests, listTests(sibling)...)
		}
	} else if f.style.quote != "" {
		format = "%s %d"
	}
	unique := name
	for number := 2; slices.ContainsFunc(tests, func(d *syntax.Definition) bool { return d.Name == unique }); number++ {
		unique = fmt.Sprintf(format, name, number)
	}
	return unique
}

// detectIndentUnit returns the indentation of the first indented statement in the neighbours or the source.
func (f *TestFile) detectIndentUnit(defaultUnit string) string {
	for _, file := range append(slices.Clone(f.neighbours), f.source) {
		for _, d := range file.Root.Members {
			if d.FirstStatement > 0 && file.StartsLine(d.FirstStatement) && file.GetIndentation(d.FirstStatement) != "" {
				return file.GetIndentation(d.FirstStatement)
			}
		}
	}
	return defaultUnit
}

// getOwnerName returns the type or object that function is a member of, or "".
func getOwnerName(function *syntax.Definition) string {
	if scope := function.GetScope(); scope != nil {
		return scope.Name
	}
	return strings.TrimSuffix(function.Receiver, ".prototype")
}

// convertToPascalCase joins the words of an identifier, each with a capital.
func convertToPascalCase(identifier string) (converted string) {
	for word := range strings.SplitSeq(identifier, "_") {
		if runes := []rune(word); len(runes) > 0 {
			converted += string(unicode.ToUpper(runes[0])) + string(runes[1:])
		}
	}
	return converted
}
