package testgen

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// A prompt token costs about 50 ms on a CPU, so these limits do not grow with the context size.
const (
	maxDocumentationBytes    = 600
	maxDependencyBytes       = 700 // of all the definitions that accompany the function
	maxInlineBytes           = 250 // of one such definition; a longer one is reduced to its signature
	maxExampleBytes          = 450
	maxExampleCandidateCount = 60
	// maxUnrelatedExampleBytes excludes an example with a set-up, which a small model copies instead of calling the function.
	maxUnrelatedExampleBytes = 160
	// maxAssertionCount ends a reply: later assertions rarely reach new lines.
	maxAssertionCount = 5
	// maxSetupStatementCount ends a reply that has no assertion yet: a small model can list variables until its limit.
	maxSetupStatementCount = 8
)

// BuildPrompt returns a text for a model to continue: function and the definitions that its arguments need, then
// the test file with one example, and the header that FormatHeader returns. instruction is a comment above that header.
// callees are other functions of the source file that the model must see.
func (f *TestFile) BuildPrompt(function *syntax.Definition, instruction string, callees ...*syntax.Definition) string {
	comment := f.getCommentMarker()
	header, example := f.FormatHeader(function), f.findExample(function)
	imports := "package " + f.style.goPackage + "\n\n"
	if f.style.goPackage == "" {
		code := example + "\n" + getCallerName(f.source, function) + "\n" // the reference makes the prompt show the function's import
		imports = strings.TrimSuffix(f.language.addImports(f, "", code, code), code)
	}
	source := f.formatFunctionSource(function)
	for _, callee := range callees {
		if callee != function && !strings.Contains(source, callee.GetText()) {
			source = formatDefinition(f.source, callee, maxDocumentationBytes) + "\n\n" + source
		}
	}
	return comment + f.source.Path + "\n" + source + "\n\n" +
		comment + f.Path + "\n" + imports + example + "\n\n" + comment + strings.Join(strings.Fields(instruction), " ") + "\n" + header
}

// IsTestComplete reports whether code, a header and the reply so far, has a whole test or is not worth continuing.
func (f *TestFile) IsTestComplete(code string) bool {
	_, body, isComplete := splitTest(f.language, code)
	statements := splitStatements(body)
	finished := statements[:max(len(statements)-1, 0)]
	assertionCount := len(slices.DeleteFunc(finished, func(statement string) bool { return !hasAssertion(statement) }))
	return isComplete || assertionCount == 0 && len(finished) > maxSetupStatementCount || assertionCount >= maxAssertionCount || assertionCount > 1 && len(body) > maxExampleBytes
}

func (f *TestFile) getCommentMarker() string {
	if f.source.Language == "Python" {
		return "# "
	}
	return "// "
}

// getDocumentationSpan returns the docstring of d, or else its comment. It may be empty.
func getDocumentationSpan(d *syntax.Definition) syntax.Span {
	return cmp.Or(d.GetDocstring(), d.Comment)
}

// formatDefinition returns d with its indentation and at most maxBytes of its documentation.
func formatDefinition(file *syntax.File, d *syntax.Definition, maxBytes int) string {
	span, documentation := d.GetFullSpan(), getDocumentationSpan(d)
	span.Start = file.GetLineStart(span.Start)
	text := file.GetText(documentation)
	if end := strings.LastIndexByte(text[:min(len(text), maxBytes)], '\n'); len(text) > maxBytes {
		text = text[:max(end, 0)]
		for _, closing := range []string{`"""`, "'''", "*/"} {
			if text != "" && strings.HasSuffix(file.GetText(documentation), closing) {
				text += "\n" + file.GetIndentation(documentation.End-1) + closing
			}
		}
		return file.Source[span.Start:documentation.Start] + text + file.Source[documentation.End:span.End]
	}
	return file.GetText(span)
}

// formatFunctionSource returns function after the types, constructors, constants and short functions that it refers to.
func (f *TestFile) formatFunctionSource(function *syntax.Definition) string {
	files := []*syntax.File{f.source}
	if f.style.goPackage != "" {
		files = append(files, slices.DeleteFunc(f.listGoSiblings(), func(file *syntax.File) bool {
			return file == f.source || strings.HasSuffix(file.Path, "_test.go")
		})...)
	}
	names, _ := f.source.ListReferences(function.Span)
	text := formatDefinition(f.source, function, maxDocumentationBytes)
	if class := function.GetScope(); class != nil {
		if text = formatClass(f.source, class, function) + text; f.source.Language != "Python" {
			text += "\n}"
		}
	}
	dependencies := ""
	for _, name := range names {
		for _, file := range files {
			for _, d := range file.FindSymbol(name) {
				if d == function || d == function.GetScope() || d.GetScope() != nil || d.Receiver != "" && d.Receiver != function.Receiver || d.Variant == "overload" {
					continue
				}
				if d.Receiver == "" && strings.Count(function.GetText(), "."+name) == strings.Count(function.GetText(), name) {
					continue // a member of something else
				}
				if summary := formatDependency(file, d, names); summary != "" && len(dependencies)+len(summary) <= maxDependencyBytes {
					dependencies += summary + "\n\n"
				}
			}
		}
	}
	return dependencies + text
}

// formatClass returns the header of class and its constructor, unless that is omitted.
func formatClass(file *syntax.File, class, omitted *syntax.Definition) string {
	text := strings.TrimRight(file.Source[class.HeaderStart:max(class.Body.Start, class.HeaderStart)], " \n") + "\n"
	for _, member := range class.Members {
		switch isConstructor := member.Name == "__init__" || member.Name == "constructor"; {
		case member == omitted:
		case isConstructor && len(formatDefinition(file, member, 0)) <= 2*maxInlineBytes:
			text += formatDefinition(file, member, 0) + "\n\n"
		case isConstructor:
			text += file.GetIndentation(member.Start) + textedit.TruncateLine(member.GetSignature(), 2*maxInlineBytes) + " ...\n\n"
		case member.Kind == syntax.KindVariable && len(text)+len(member.GetText()) <= maxInlineBytes:
			text += file.GetIndentation(member.Start) + member.GetText() + "\n"
		}
	}
	return text
}

// formatDependency returns what a test needs to know about d, or "". usedNames are those in the function under test.
func formatDependency(file *syntax.File, d *syntax.Definition, usedNames []string) string {
	switch {
	case d.Kind == syntax.KindType && file.Language == "Go":
		text := "type " + strings.TrimPrefix(d.GetText(), "type ")
		if len(text) > maxInlineBytes && d.IsContainer {
			text = "type " + strings.TrimPrefix(file.Source[d.Start:d.Body.Start], "type ") + "\n"
			for _, member := range d.Members {
				if slices.Contains(usedNames, member.Name) {
					text += "\t" + member.GetText() + "\n"
				}
			}
			text += "}"
		}
		for _, constructor := range file.Root.Members {
			if constructor.Kind == syntax.KindFunction && (constructor.Name == "New" || strings.EqualFold(constructor.Name, "New"+d.Name)) && containsWord(constructor.GetSignature(), d.Name) {
				text += "\n\n" + constructor.GetSignature()
			}
		}
		return text
	case len(d.GetText()) <= maxInlineBytes:
		return d.GetText()
	case d.Kind == syntax.KindType && d.IsContainer:
		return strings.TrimRight(formatClass(file, d, nil), "\n")
	}
	return ""
}

// findExample returns a short neighbouring test that needs nothing that the test file lacks. It prefers
// one that uses the function's type or its siblings, since that shows how to construct the arguments.
func (f *TestFile) findExample(function *syntax.Definition) string {
	type candidate struct {
		Test
		file       *syntax.File
		definition *syntax.Definition
		score      float64
	}
	var candidates []candidate
	isDefined, isMethod := map[string]bool{}, strings.Contains(getCallerName(f.source, function), ".")
	for d := range f.source.Root.IterateDefinitions() {
		if (d.Kind == syntax.KindFunction || d.Kind == syntax.KindType) && (isMethod || !strings.Contains(getCallerName(f.source, d), ".")) {
			isDefined[d.Name] = true
		}
	}
	for rank, file := range f.neighbours {
		for _, d := range listTests(file) {
			if d.End-d.Start > 2*maxExampleBytes || len(d.Decorators) > 0 {
				continue
			}
			name, body, _ := splitTest(f.language, file.Source[file.GetLineStart(d.HeaderStart):d.End])
			if docstring := getDocumentationSpan(d); docstring != d.Comment { // the model would write one too
				body = strings.Replace(body, file.Source[file.GetLineStart(docstring.Start):docstring.End]+"\n", "", 1)
			}
			if len(body) > maxExampleBytes || !hasAssertion(body) || fixtureAttributePattern().MatchString(body) {
				continue
			}
			words := listWords(body)
			score := 1/float64(1+rank) + 1 - float64(max(len(body), 100))/maxExampleBytes
			if slices.Contains(words, getOwnerName(function)) {
				score += 2
			}
			if slices.ContainsFunc(words, func(word string) bool { return isDefined[word] }) {
				score++
			} else if !isMethod && len(body) > maxUnrelatedExampleBytes {
				continue
			}
			candidates = append(candidates, candidate{Test{Name: name, Body: body}, file, d, score})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for _, c := range candidates[:min(len(candidates), maxExampleCandidateCount)] {
		if !f.usesLocalNames(c.file, c.definition) {
			if f.style.hasContainer && c.definition.GetScope() != nil {
				c.Container = c.definition.GetScope().Name
			}
			return f.formatWithContainer(c.Test)
		}
	}
	return f.formatWithContainer(f.language.getDefaultExample(f))
}

// usesLocalNames reports whether a test of file uses a helper or a variable that a new test in f cannot.
func (f *TestFile) usesLocalNames(file *syntax.File, test *syntax.Definition) bool {
	free, _ := listNames(file, test.Span)
	_, bound := listNames(file, file.Root.Span)
	return slices.ContainsFunc(free, func(name string) bool {
		return slices.Contains(bound, name) && (file.Path != f.Path || !slices.Contains(listTopLevelNames(file), name)) &&
			findPythonImport(file, name, "").statement == "" && f.findScriptImport(file, name).statement == ""
	})
}

// fixtureAttributePattern matches the use of an attribute that setUp or the test's own class defines.
var fixtureAttributePattern = lazyregexp.Compile(`self\.([b-z_]|a[^s])`)
