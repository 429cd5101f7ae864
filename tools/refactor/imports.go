package refactor

import (
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// mergeImport adds the names of an import of the snippet that the file does not bind yet.
func (m *merger) mergeImport(given, container *syntax.Definition) {
	if m.file.Language == "Go" {
		if given.Kind == syntax.KindImport {
			m.goImports = append(m.goImports, given)
		}
		m.goImports = append(m.goImports, given.Members...)
		return
	}
	imports := filterDefinitions(container.Members, func(d *syntax.Definition) bool { return d.Kind == syntax.KindImport })
	isBound := func(binding *syntax.Definition) bool {
		return slices.ContainsFunc(imports, func(d *syntax.Definition) bool { return hasBinding(d, binding.Name) }) ||
			slices.ContainsFunc(m.definitionsByName[binding.Name], func(d *syntax.Definition) bool {
				return d.Kind != syntax.KindCall && d.GetScope() == getOwnScope(container) // the title of a test binds nothing
			})
	}
	bound := filterDefinitions(given.Members, isBound)
	if len(bound) == len(given.Members) && (len(bound) > 0 || slices.ContainsFunc(imports, func(d *syntax.Definition) bool { return d.Name == given.Name })) {
		return
	}
	indenter := m.newIndenter(given, nil, "")
	if len(imports) > 0 {
		indenter.indentation = m.file.GetIndentation(imports[0].Start)
	}
	m.changes = append(m.changes, "imported "+given.Name)
	for _, existing := range imports { // an import that only gained names
		if existing.Name == given.Name && len(existing.Members) > 0 && len(existing.Members) == len(bound) &&
			!slices.ContainsFunc(existing.Members, func(binding *syntax.Definition) bool { return !hasBinding(given, binding.Name) }) {
			m.edits = append(m.edits, textEdit{existing.Span, indenter.formatSpan(given.Span)})
			return
		}
	}
	text := given.GetText()
	for _, binding := range slices.Backward(bound) {
		start, end := binding.Start-given.Start, binding.End-given.Start
		if rest, hasComma := strings.CutPrefix(strings.TrimLeft(text[end:], " "), ","); hasComma {
			text = text[:start] + strings.TrimLeft(rest, " \n")
		} else {
			text = strings.TrimRight(text[:start], ", \n") + text[end:]
		}
	}
	m.edits = slices.Insert(m.edits, m.importCount, newImportInsertion(m.file, container, text))
	m.importCount++
}

func hasBinding(statement *syntax.Definition, name string) bool {
	return slices.ContainsFunc(statement.Members, func(binding *syntax.Definition) bool { return binding.Name == name })
}

// newImportInsertion returns the edit that puts an import statement after the leading imports of container.
func newImportInsertion(file *syntax.File, container *syntax.Definition, statement string) textEdit {
	var last *syntax.Definition
	for _, member := range container.Members {
		isPrologue := member.Kind == syntax.KindPackage || member.Kind == syntax.KindDocstring ||
			strings.Contains(member.GetSignature(), "use strict") || strings.HasPrefix(member.GetText(), "#![")
		if member.Kind == syntax.KindImport && !strings.Contains(statement, "__future__") || isPrologue {
			last = member
		} else if member.HasBody() {
			break
		}
	}
	switch {
	case last != nil && last.Kind == syntax.KindImport:
		return newInsertion(max(last.End, last.Trailer.End), "\n"+file.GetIndentation(last.Start)+statement)
	case last != nil:
		return newInsertion(max(last.End, last.Trailer.End), "\n\n"+file.GetIndentation(last.Start)+statement)
	case len(container.Members) > 0:
		first := container.Members[0]
		return newInsertion(first.GetFullSpan().Start, statement+"\n\n"+file.GetIndentation(first.Start))
	case strings.TrimSpace(file.GetText(container.Body)) == "":
		return newInsertion(container.Body.Start, statement)
	}
	return newInsertion(len(strings.TrimRight(file.Source[:container.Body.End], " \t\n")), "\n"+statement)
}

// pythonModules are the standard modules that a model uses without importing them.
var pythonModules = strings.Fields(`argparse asyncio base64 bisect collections contextlib copy csv dataclasses datetime functools hashlib heapq
	io itertools json logging math operator os pathlib random re shutil statistics string subprocess sys tempfile textwrap time typing unittest uuid warnings`)

// FixImports returns after with imports for the packages that an edit has begun
// to use, in Go and Python. In Go, which rejects unused imports, it also removes
// those that the edit has ceased to use. readSiblings returns the other files of
// the Go package, whose imports and declarations take precedence over the
// standard library; it is called only when an import may be missing.
func FixImports(path, before, after string, readSiblings func() []string) string {
	switch {
	case strings.HasSuffix(path, ".go"):
		return fixGoImports(before, after, readSiblings)
	case strings.HasSuffix(path, ".py"):
		return fixPythonImports(path, before, after)
	}
	return after
}

func fixPythonImports(path, before, after string) string {
	modules := slices.DeleteFunc(slices.Clone(pythonModules), func(name string) bool {
		return strings.Count(after, name+".") <= strings.Count(before, name+".")
	})
	if len(modules) == 0 {
		return after
	}
	file := syntax.Parse(path, after)
	defer file.Close()
	if len(file.ListErrors()) > 0 || strings.Contains(after, "import *") {
		return after
	}
	// A name that only ever precedes a dot is bound nowhere, so it must be the module.
	isOnlyQualifier := map[string]bool{}
	file.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		if name := node.GetText(); node.Kind == "identifier" && slices.Contains(modules, name) && (node.Parent.Kind != "attribute" || node.Start == node.Parent.Start) {
			wasOnlyQualifier, wasSeen := isOnlyQualifier[name]
			isOnlyQualifier[name] = node.Parent.Kind == "attribute" && (wasOnlyQualifier || !wasSeen)
		}
		return slices.ContainsFunc(modules, func(name string) bool { return strings.Contains(node.GetText(), name) })
	})
	modules = slices.DeleteFunc(modules, func(name string) bool { return !isOnlyQualifier[name] })
	if len(modules) == 0 {
		return after
	}
	insertion := newImportInsertion(file, file.Root, "import "+strings.Join(modules, "\nimport "))
	return after[:insertion.Start] + insertion.text + after[insertion.Start:]
}
