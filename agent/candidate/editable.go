package candidate

import (
	"slices"
	"strings"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/verify"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const maxSuspectCount = 12

// loadFunctions returns the suspects that a patch may change, with the accepted patches applied.
func (s *Search) loadFunctions(suspects []faultloc.Suspect) (functions []*function) {
	for _, suspect := range suspects {
		if len(functions) == maxSuspectCount {
			break
		}
		original, isChanged := s.Originals[suspect.Path]
		if len(s.Originals) > 0 && !isChanged {
			continue
		}
		source, err := s.Workspace.ReadAttachableText(suspect.Path)
		if !isChanged {
			original = source
		}
		if err != nil || !filetype.IsCode(suspect.Path) || filetype.IsVendored(suspect.Path) || filetype.IsGenerated(suspect.Path, source) {
			continue
		}
		isNew, isRewritten := classifyFunctions(suspect.Path, original, source)
		if fix, isFixed := s.fixes[suspect.Path]; isFixed {
			source = fix.NewText
		}
		f := newFunction(suspect, source)
		isEditable := len(s.Originals) == 0 || isNew[suspect.Name] || s.IsFixTask && isRewritten[suspect.Name]
		if f == nil || !isEditable || verify.IsTestCode(f.Path, source, f.start) {
			continue
		}
		f.isNew = isNew[f.Name]
		functions = append(functions, f)
	}
	return functions
}

// HasEditableFunction reports whether a patch may change any function. It runs no test.
func (s *Search) HasEditableFunction() bool {
	for filePath, original := range s.Originals {
		source, _ := s.Workspace.ReadAttachableText(filePath) // an unreadable file has no functions
		if isNew, _ := classifyFunctions(filePath, original, source); len(isNew) > 0 {
			return true
		}
	}
	return s.IsFixTask
}

// classifyFunctions returns the names of the functions of source that are missing or placeholders in original, and of those that differ otherwise.
func classifyFunctions(filePath, original, source string) (isNew, isRewritten map[string]bool) {
	before, after := syntax.Parse(filePath, original), syntax.Parse(filePath, source)
	defer before.Close()
	defer after.Close()
	earlierVersions := map[string][]*syntax.Definition{}
	for definition := range before.Root.IterateDefinitions() {
		earlierVersions[definition.GetQualifiedName()] = append(earlierVersions[definition.GetQualifiedName()], definition)
	}
	isNew, isRewritten = map[string]bool{}, map[string]bool{}
	for definition := range after.Root.IterateDefinitions() {
		name := definition.GetQualifiedName()
		switch {
		case definition.Kind != syntax.KindFunction:
		case !slices.ContainsFunc(earlierVersions[name], func(earlier *syntax.Definition) bool { return !isPlaceholder(before, earlier) }):
			if original == source || !strings.Contains(original, definition.GetText()) {
				isNew[name] = true
			}
		case !strings.Contains(original, definition.GetText()):
			isRewritten[name] = true
		}
	}
	return isNew, isRewritten
}

// isPlaceholder reports whether the body of definition is empty, or only raises an error.
func isPlaceholder(file *syntax.File, definition *syntax.Definition) bool {
	const maxPlaceholderTokens = 8
	if !definition.HasBody() || definition.Kind != syntax.KindFunction {
		return false
	}
	docstring := definition.GetDocstring()
	tokens := slices.DeleteFunc(file.ListTokens(definition.Span), func(token syntax.Token) bool {
		return !definition.Body.Contains(token.Start) || token.Kind == syntax.TokenComment || token.Span == docstring
	})
	return len(tokens) == 0 || len(tokens) <= maxPlaceholderTokens && slices.Contains(strings.Fields("pass ... raise panic throw todo unimplemented"), file.GetText(tokens[0].Span))
}
