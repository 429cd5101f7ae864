package testgen

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"miniclaude/agent/llm"
	"miniclaude/lazyregexp"
	"miniclaude/tools"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// The lengths of a task without its paths and identifiers.
const (
	maxBareRequestBytes    = 32  // too short to describe a test
	maxGeneralRequestBytes = 100 // too short to describe several
)

// scope is the code that a task asks to test.
type scope struct {
	sourcePaths []string
	symbols     []string                 // functions or types; empty for all
	lineRanges  map[string]excerpt.Range // by path, for a file that is named with lines
	testPath    string                   // the test file that the task names, or ""
	isNamed     bool                     // the task names files, directories or symbols
	hasDetails  bool                     // the task has more words than a bare request
}

func (s scope) containsFunction(sourcePath string, function *syntax.Definition) bool {
	first, last := function.GetLineRange()
	if lines, hasLines := s.lineRanges[sourcePath]; hasLines && !lines.OverlapsRange(excerpt.Range{First: first, Last: last}) {
		return false
	}
	return len(s.symbols) == 0 || slices.ContainsFunc(s.symbols, func(symbol string) bool {
		return function.MatchesSymbol(symbol) || getOwnerName(function) == symbol
	})
}

// isSourcePath reports whether name is a source file in a supported language.
func isSourcePath(name string) bool {
	return getLanguage(name) != nil && !filetype.IsTest(name) && !strings.HasSuffix(name, ".d.ts") && path.Ext(name) != ".pyi"
}

var auxiliaryPathPattern = lazyregexp.Compile(`(^|/)(_?examples?|bench\w*|docs?|scripts|dist|build|migrations|\.[^/]+)/|(^|/)(\.|(setup|conftest|noxfile|manage|__main__)\.py$)|\.config\.`)

// resolveScope returns the scope of the task. isSupported is false if the ordinary loop must do the task:
// it names code in another language or code that was not found, or it describes one specific test.
func (g *generator) resolveScope(ctx context.Context) (s scope, isSupported bool, err error) {
	s, remainder, isSupported := g.resolvePaths(g.turn.NamedFiles)
	if !isSupported {
		return s, false, nil
	}
	var plainWords []string
	hasUnknownIdentifier := false
	for _, word := range tools.ListSymbolCandidates(remainder) {
		switch isIdentifier := isWrittenAsCode(remainder, word); {
		case isIdentifier && len(g.findDefiningPaths(s.sourcePaths, word)) > 0:
			s.symbols, remainder = append(s.symbols, word), strings.NewReplacer(word+"()", "", word, "").Replace(remainder)
		case isIdentifier:
			hasUnknownIdentifier = true
		case word != "":
			plainWords = append(plainWords, word)
		}
	}
	remainder = strings.Join(strings.Fields(remainder), " ")
	hasValue := strings.ContainsAny(remainder, `0123456789("=`)
	s.hasDetails = len(remainder) > maxBareRequestBytes || hasValue
	subjects := map[string][]string{} // the files that a word may refer to
	for _, word := range plainWords {
		if paths := g.findSubjectPaths(s, word); len(paths) > 0 && len(s.symbols) == 0 {
			subjects[word] = paths
		}
	}
	if s.hasDetails || len(subjects) > 0 {
		reply, err := g.requestScope(ctx, slices.Sorted(maps.Keys(subjects)))
		// A small model also finds a case in a polite general request, so a second sign is required.
		isDescribed := reply.Kind != "general" && (reply.Count != "several" || hasValue || len(remainder) > maxGeneralRequestBytes)
		if err != nil || isDescribed && s.hasDetails {
			return s, false, err
		}
		if paths := subjects[reply.Subject]; len(paths) > 0 {
			if s.sourcePaths, s.isNamed = paths, true; len(g.findDefiningPaths(paths, reply.Subject)) > 0 {
				s.symbols = []string{reply.Subject}
			}
		}
	}
	if len(s.symbols) > 0 {
		s.sourcePaths, s.isNamed = g.findDefiningPaths(s.sourcePaths, s.symbols...), true
	}
	if s.testPath != "" {
		s.sourcePaths = slices.DeleteFunc(s.sourcePaths, func(name string) bool {
			return getLanguage(name) != getLanguage(s.testPath) || path.Ext(name) == ".go" && path.Dir(name) != path.Dir(s.testPath) ||
				!s.isNamed && getModuleStem(name) != getModuleStem(s.testPath)
		})
	}
	return s, len(s.sourcePaths) > 0 && (s.isNamed || !hasUnknownIdentifier), nil
}

// resolvePaths returns the scope that the task's paths define, and the task without them.
func (g *generator) resolvePaths(namedFiles []string) (s scope, remainder string, isSupported bool) {
	remainder, s.lineRanges = g.turn.Task, map[string]excerpt.Range{}
	var directories []string
	for word := range strings.FieldsSeq(g.turn.Task) {
		name, lines, hasLines := excerpt.SplitLocation(strings.TrimRight(strings.TrimLeft(word, "@`'\"("), "`'\".,;:!?)"))
		local := path.Join(g.turn.Agent.Repo.Prefix, name)
		namedIndex := slices.IndexFunc(namedFiles, func(file string) bool { return path.Base(file) == path.Base(name) })
		directory := slices.IndexFunc([]string{local, path.Clean(name)}, func(directory string) bool {
			return slices.ContainsFunc(g.project.paths, func(file string) bool { return strings.HasPrefix(file, directory+"/") })
		})
		suffixMatches := slices.DeleteFunc(slices.Clone(g.project.paths), func(file string) bool {
			return !strings.HasSuffix(file, "/"+name) || !isSourcePath(file) || auxiliaryPathPattern().MatchString(file)
		})
		switch {
		case namedIndex >= 0 && hasLines:
			s.lineRanges[namedFiles[namedIndex]] = lines
		case namedIndex >= 0:
		case directory >= 0 && strings.ContainsAny(word, "/@"):
			if found := []string{local, path.Clean(name)}[directory] + "/"; !filetype.IsInTestDirectory(found) {
				directories = append(directories, found)
			}
		case len(suffixMatches) > 0: // a name that several files share, such as lib/a.js and test/a.js
			s.sourcePaths = append(s.sourcePaths, suffixMatches...)
		case getLanguage(name) != nil && filetype.IsTest(name) && filepath.IsLocal(local): // a new file
			s.testPath = local
		default:
			continue
		}
		remainder = strings.Replace(remainder, word, " ", 1)
	}
	for _, name := range namedFiles {
		switch remainder = strings.NewReplacer(name, " ", path.Base(name), " ").Replace(remainder); {
		case isSourcePath(name):
			s.sourcePaths = append(s.sourcePaths, name)
		case getLanguage(name) != nil && filetype.IsTest(name):
			s.testPath = cmp.Or(s.testPath, name)
		case filetype.IsCode(name):
			return s, "", false
		}
	}
	if s.isNamed = len(s.sourcePaths)+len(directories) > 0; !s.isNamed {
		directories = []string{g.turn.Agent.Repo.Prefix}
	}
	for _, directory := range directories {
		for _, name := range g.project.paths {
			if relative, isInside := strings.CutPrefix(name, directory); isInside && isSourcePath(name) && !auxiliaryPathPattern().MatchString(relative) {
				s.sourcePaths = append(s.sourcePaths, name)
			}
		}
	}
	s.sourcePaths = slices.Compact(slices.Sorted(slices.Values(s.sourcePaths)))
	return s, remainder, len(s.sourcePaths) > 0
}

// isWrittenAsCode reports whether the form of word in text marks it as an identifier, in any language.
func isWrittenAsCode(text, word string) bool {
	hasInnerCapital := len(word) > 1 && strings.ContainsFunc(word[1:], unicode.IsUpper) && strings.ContainsFunc(word, unicode.IsLower)
	return word != "" && (hasInnerCapital || strings.ContainsAny(word, "_.:#$") || strings.Contains(text, word+"(") || strings.Contains(text, "`"+word+"`"))
}

// findDefiningPaths returns those of paths that have a function that one of symbols names, or that is a member of it.
func (g *generator) findDefiningPaths(paths []string, symbols ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		text := g.project.readCachedText(name)
		mayDefine := slices.ContainsFunc(symbols, func(symbol string) bool {
			word := symbol[strings.LastIndexAny(symbol, ".:#")+1:]
			return slices.ContainsFunc([]string{word + "(", word + "<", word + "[", word + " =", word + ": ", word + ") ", "class " + word}, func(use string) bool { return strings.Contains(text, use) })
		})
		return !mayDefine || !slices.ContainsFunc(listFunctions(g.project.parseFile(name)), func(function *syntax.Definition) bool {
			return scope{symbols: symbols}.containsFunction(name, function)
		})
	})
}

// findSubjectPaths returns the files that define a plain word of the task, or else that are named after it or in such a directory.
func (g *generator) findSubjectPaths(s scope, word string) []string {
	if paths := g.findDefiningPaths(s.sourcePaths, word); len(paths) > 0 || s.isNamed {
		return paths
	}
	return slices.DeleteFunc(slices.Clone(s.sourcePaths), func(name string) bool {
		return !strings.EqualFold(getModuleStem(name), word) && !slices.Contains(strings.Split(path.Dir(name), "/"), word)
	})
}

const scopePrompt = `The user asks for tests, in any language. Reply with {"count":...,"kind":...,"subject":...}. "count" is "one" for "a test", and "several" for "tests". ` +
	`"kind" is "general" for a message such as "write unit tests for the parser module, please", and "given_case" only if it states an input or a result, ` +
	`such as "test that parse rejects an empty string". "subject" is the name of the code to test, or "not named".`

// scopeReply is the model's reading of the task.
type scopeReply struct{ Count, Kind, Subject string }

// requestScope asks the model which of words, if any, names the code to test, and whether the task describes the tests.
func (g *generator) requestScope(ctx context.Context, words []string) (reply scopeReply, err error) {
	subjects, _ := json.Marshal(append(words, "not named"))
	schema := `{"type":"object","properties":{"count":{"enum":["one","several"]},"kind":{"enum":["general","given_case"]},"subject":{"enum":` + string(subjects) +
		`}},"required":["count","kind","subject"],"additionalProperties":false}`
	g.reportProgress("finding what to test")
	response, err := g.turn.Agent.Model.StreamChat(ctx, llm.Request{
		Messages: []llm.Message{llm.NewSystemMessage(scopePrompt), llm.NewUserMessage(textedit.TruncateMiddle(g.turn.Task, 600))}, MaxTokens: 60, Schema: json.RawMessage(schema),
	})
	g.turn.RecordUsage(response.Usage)
	_ = json.Unmarshal([]byte(response.Content), &reply) // an invalid reply leaves a task with details to the ordinary loop
	return reply, err
}
