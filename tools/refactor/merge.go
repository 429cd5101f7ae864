package refactor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// MergeRequest is a code block that a model wrote for an existing file.
type MergeRequest struct {
	Path, Source, Code string
	// Targets are the symbols that the request names, such as "Dog.bark" or
	// "Dog". They select among definitions of one name; other words are harmless.
	Targets []string
	// IsVisible reports whether the model has seen the 1-based lines first to
	// last of Source. Nothing else is overwritten. Nil means all of Source.
	IsVisible func(first, last int) bool
	// OtherSources is the text of other files that the model has seen. A
	// definition that is copied from there unchanged is not added.
	OtherSources string
}

// MergeResult is the file after a merge.
type MergeResult struct {
	Source string
	// Changes lists what was replaced, added and skipped, such as "replaced Dog.bark".
	Changes []string
}

// ErrNoChange is returned for code that the file already has.
var ErrNoChange = errors.New("the file already has this code, so nothing changed")

// UnseenError rejects code that would overwrite lines that the model has not seen.
type UnseenError struct {
	Name                string
	FirstLine, LastLine int
}

func (e *UnseenError) Error() string {
	return fmt.Sprintf("%s is already defined at lines %d-%d, which you have not read; read it first, or choose another name", e.Name, e.FirstLine, e.LastLine)
}

// CanMergeDefinitions reports whether a code block for the file need only have the definitions that change.
func CanMergeDefinitions(path, source string) bool {
	return syntax.HasGrammar(path) && (filetype.IsTest(path) || len(syntax.ListSymbols(path, source)) > 0)
}

// MergeCode applies a code block to a file. Each definition replaces the one
// of its qualified name and signature, or is added. Members, decorators and
// documentation that the block omits stay. A file without a grammar is merged
// by lines. An ambiguous block is rejected with an error for the model.
func MergeCode(request MergeRequest) (result MergeResult, err error) {
	if strings.TrimSpace(request.Code) == "" {
		return result, errors.New("the code block is empty")
	}
	if request.IsVisible == nil {
		request.IsVisible = func(int, int) bool { return true }
	}
	file := syntax.Parse(request.Path, request.Source)
	defer file.Close()
	switch {
	case strings.TrimSpace(request.Source) == "":
		result.Source = strings.TrimRight(request.Code, "\n") + "\n"
	case !syntax.HasGrammar(request.Path) || len(request.Source) > syntax.MaxFileSize:
		result.Source, err = mergeLines(request)
	default:
		result, err = mergeDefinitions(request, file)
	}
	if err != nil {
		return MergeResult{}, err
	}
	if result.Source == request.Source {
		return MergeResult{}, ErrNoChange
	}
	return result, checkSyntax(file, result.Source)
}

// checkSyntax returns an error if source has a syntax error that file does not have.
func checkSyntax(file *syntax.File, source string) error {
	if syntaxError := file.FindErrorInEdit(source); syntaxError != nil {
		return fmt.Errorf("%s would have a syntax error at %w: %.200s", file.Path, syntaxError, syntaxError.Source)
	}
	return nil
}

// merger collects the edits that merge one snippet into one file.
type merger struct {
	MergeRequest
	file    *syntax.File
	snippet syntax.Snippet

	definitionsByName map[string][]*syntax.Definition // of the file
	indentationUnit   string                          // of the file; "" until computed
	edits             []textEdit
	changes           []string
	goImports         []*syntax.Definition // of the snippet
	importCount       int                  // the first edits, which precede other insertions at their offset
}

func mergeDefinitions(request MergeRequest, file *syntax.File) (MergeResult, error) {
	snippet := syntax.ParseSnippet(request.Path, removeElisionLines(file.Language, request.Code))
	defer snippet.Close()
	if snippet.Error != nil {
		return MergeResult{}, fmt.Errorf("the code has a syntax error at %w: %.200s; give whole definitions", snippet.Error, snippet.Error.Source)
	}
	m := &merger{MergeRequest: request, file: file, snippet: snippet,
		definitionsByName: map[string][]*syntax.Definition{}}
	for definition := range file.Root.IterateDefinitions() {
		m.definitionsByName[definition.Name] = append(m.definitionsByName[definition.Name], definition)
	}
	if err := m.mergeStatements(snippet.Statements, []*syntax.Definition{file.Root}); err != nil {
		return MergeResult{}, err
	}
	source, err := applyEdits(request.Source, m.edits)
	if err == nil && len(m.goImports) > 0 {
		source = addUsedGoImports(source, m.goImports)
	}
	return MergeResult{source, m.changes}, err
}

// pairing is a statement of the snippet with its counterpart in the file, if it has one.
type pairing struct {
	given *syntax.Definition
	// existing has several entries only for a container that the file spreads over several blocks.
	existing []*syntax.Definition
}

// mergeStatements merges sibling statements of the snippet into containers,
// which are the file's root or the blocks of one container.
func (m *merger) mergeStatements(statements, containers []*syntax.Definition) error {
	var pairings []pairing
	for _, given := range m.dropEarlierDrafts(statements) {
		if given.Kind == syntax.KindImport || given.Keyword == "import" {
			m.mergeImport(given, containers[0])
			continue
		}
		existing, err := m.findCounterpart(given, statements, containers)
		if err != nil {
			return err
		}
		if existing == nil && m.isIncidental(given, statements) {
			continue
		}
		if existing != nil && !existing[0].IsContainer && slices.ContainsFunc(pairings, func(p pairing) bool { return slices.Equal(p.existing, existing) }) {
			return errOverlap
		}
		pairings = append(pairings, pairing{given, existing})
	}
	if err := m.pairPlainStatements(pairings, containers[0]); err != nil {
		return err
	}
	for index, pair := range pairings {
		var err error
		switch {
		case pair.existing == nil:
			err = m.addStatement(pairings, index, containers[0])
		case pair.given.IsContainer && pair.existing[0].IsContainer:
			err = m.mergeContainer(pair.given, pair.existing)
		default:
			err = m.replaceDefinition(pair.given, pair.existing[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropEarlierDrafts keeps the last of two functions with one header, unless the file repeats that name too.
func (m *merger) dropEarlierDrafts(statements []*syntax.Definition) []*syntax.Definition {
	getKey := func(d *syntax.Definition) string { return m.snippet.Source[d.Start:d.HeaderStart] + d.GetSignature() }
	lastDrafts := map[string]*syntax.Definition{}
	for _, statement := range statements {
		if statement.Kind == syntax.KindFunction && len(m.definitionsByName[statement.Name]) < 2 && !m.isGoInit(statement) {
			lastDrafts[getKey(statement)] = statement
		}
	}
	return slices.DeleteFunc(slices.Clone(statements), func(d *syntax.Definition) bool {
		last := lastDrafts[getKey(d)]
		return last != nil && last != d
	})
}

// isIncidental reports whether a statement without a counterpart is no part of
// the change: a package clause, a placeholder, a usage example or a copy.
func (m *merger) isIncidental(given *syntax.Definition, siblings []*syntax.Definition) bool {
	text := given.GetText()
	if given.Kind == syntax.KindPackage || text == "pass" || text == "..." {
		return true
	}
	if given.Parent.Kind != syntax.KindFile {
		return false
	}
	isOutput := given.Kind == syntax.KindStatement && slices.ContainsFunc(siblings, func(d *syntax.Definition) bool { return d.Kind == syntax.KindFunction }) &&
		(strings.HasPrefix(text, "print(") || strings.HasPrefix(text, "console.log(")) && !m.hasStatementLike(given, m.file.Root)
	isLibraryMain := m.file.Language == "Go" && given.Name == "main" && given.Receiver == "" && len(m.file.Root.Members) > 0 && m.file.Root.Members[0].Name != "main"
	switch {
	case isOutput || isLibraryMain:
		m.changes = append(m.changes, "skipped the usage example "+describeStatement(given))
	case given.HasBody() && len(siblings) > 1 && !slices.Contains(m.Targets, given.Name) && strings.Contains(m.OtherSources, text):
		m.changes = append(m.changes, "skipped "+describeStatement(given)+", which another file defines")
	default:
		return false
	}
	return true
}

func describeStatement(d *syntax.Definition) string {
	if d.IsNamed() {
		return d.GetQualifiedName()
	}
	return fmt.Sprintf("%.60q", d.GetSignature())
}

// checkVisible returns an UnseenError unless the model has seen span of existing.
func (m *merger) checkVisible(existing *syntax.Definition, span syntax.Span) error {
	first, last := m.file.GetLineNumber(span.Start), m.file.GetLineNumber(max(span.End-1, span.Start))
	if m.IsVisible(first, last) {
		return nil
	}
	return &UnseenError{describeStatement(existing), first, last}
}
