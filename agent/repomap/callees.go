package repomap

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// Tree-sitter parses about 2 MB/s, so the files that are parsed only to follow calls are limited.
const (
	maxSignatureParseBytes = 256 << 10
	maxCalleeParseBytes    = 1 << 20
	maxVisitedCallees      = 60
	maxSignatureCallers    = 4
)

// A reference is a use of a name in a definition.
type reference struct {
	name      string
	qualifier string // the identifier before the dot, if any
	isMember  bool   // follows a dot
	isCall    bool
	line      int
}

func listReferences(t target) (references []reference) {
	parsed, previous := t.file.GetSyntax(), ""
	for _, token := range parsed.ListTokens(t.Span) {
		if token.Kind != syntax.TokenIdentifier {
			continue
		}
		before := strings.TrimRight(parsed.Source[:token.Start], " \t\n")
		r := reference{name: parsed.GetText(token.Span), line: parsed.GetLineNumber(token.Start), isCall: strings.HasPrefix(parsed.Source[token.End:], "(")}
		for _, operator := range []string{".", "::"} {
			if receiver, ok := strings.CutSuffix(before, operator); ok {
				if r.isMember = true; strings.HasSuffix(receiver, previous) {
					r.qualifier = previous
				}
			}
		}
		if previous = r.name; token.Span != t.NameSpan {
			references = append(references, r)
		}
	}
	return references
}

// getOwnerName returns the name of the type of which t is a method, or "".
func (t target) getOwnerName() string {
	if scope := t.GetScope(); scope != nil && scope.Kind == syntax.KindType {
		return scope.Name
	}
	return t.Receiver
}

func getLanguageFamily(filePath string) string {
	return strings.Replace(filetype.DetectLanguage(filePath), "TypeScript", "JavaScript", 1)
}

// resolveReference returns the functions and types that r, in caller, may denote. It matches by
// name, without types, and prefers the nearest. It parses no new file beyond maxParseBytes in total.
func (s *selector) resolveReference(caller target, r reference, maxParseBytes int) (targets []target) {
	language := getLanguageFamily(caller.file.Path)
	paths := slices.DeleteFunc(slices.Sorted(slices.Values(s.index.pathsByName[r.name])), func(filePath string) bool {
		isNeighbour := path.Dir(filePath) == path.Dir(caller.file.Path)
		isOtherTest := filetype.IsTest(filePath) && filePath != caller.file.Path && (language != "Go" || !filetype.IsTest(caller.file.Path))
		return getLanguageFamily(filePath) != language || isOtherTest || path.Ext(filePath) == ".pyi" || language == "Go" && !r.isMember && !isNeighbour
	})
	paths = preferMatches(paths, func(filePath string) bool { return r.qualifier != "" && isInModule(filePath, r.qualifier) })
	paths = preferMatches(paths, func(filePath string) bool { return filePath == caller.file.Path && !r.isMember })
	paths = preferMatches(paths, func(filePath string) bool { return getFileTypeWeight(filePath) == 1 })
	paths = preferMatches(paths, func(filePath string) bool { return path.Dir(filePath) == path.Dir(caller.file.Path) })
	if len(paths) > maxAmbiguousPaths {
		paths = slices.DeleteFunc(paths, func(filePath string) bool { return filePath != caller.file.Path })
	}
	for _, filePath := range paths {
		file := s.openFile(filePath)
		if file != nil && !file.IsParsed() && language != "Go" {
			if s.parsedBytes+len(file.Text) > maxParseBytes {
				continue
			}
			s.parsedBytes += len(file.Text)
		}
		if file == nil {
			continue
		}
		for _, d := range file.FindDefinitions(r.name) {
			t := target{file, d}
			isLocal := d.GetScope() != nil && d.GetScope().Kind != syntax.KindType
			isMethodAsFunction := t.getOwnerName() != "" && !r.isMember && language != "Java" && language != "Rust"
			if (d.Kind == syntax.KindFunction || d.Kind == syntax.KindType && r.isCall) && d != caller.Definition && !isLocal && !isMethodAsFunction {
				targets = append(targets, t)
			}
		}
	}
	targets = preferMatches(targets, func(t target) bool { return getDeclarationRank(t) == 0 })
	targets = preferMatches(targets, func(t target) bool { return t.getOwnerName() != "" && t.getOwnerName() == r.qualifier })
	return preferMatches(targets, func(t target) bool { return t.getOwnerName() != "" && t.getOwnerName() == caller.getOwnerName() })
}

// preferMatches returns the items that match or, if there are none, all items.
func preferMatches[T any](items []T, isMatch func(T) bool) []T {
	if !slices.ContainsFunc(items, isMatch) {
		return items
	}
	return slices.DeleteFunc(items, func(item T) bool { return !isMatch(item) })
}

func formatSignature(t target) string {
	return fmt.Sprintf("%s:%d: %s", t.file.Path, t.file.GetHeaderRange(t.Definition).First, textedit.TruncateLine(t.GetSignature(), textedit.MaxLineBytes))
}

// addSignatures lists the signatures of what the named and traced definitions call, where one definition matches.
func (s *selector) addSignatures() {
	var signatures []string
	isSeen, byteCount := map[string]bool{}, 0
	for _, caller := range s.primaryTargets[:min(len(s.primaryTargets), maxSignatureCallers)] {
		for _, r := range listReferences(caller) {
			if !r.isCall || isSeen[r.name] || byteCount > maxSignatureBytes || caller.file.isRejected {
				continue
			}
			isSeen[r.name] = true
			// A method with a one-word name, such as get, most often belongs to a standard type.
			isDistinctive := !r.isMember || len(splitIdentifier(r.name)) > 1 || r.qualifier == "self" || r.qualifier == "this"
			if !isDistinctive && !slices.ContainsFunc(s.index.pathsByName[r.name], func(filePath string) bool {
				return filePath == caller.file.Path || isInModule(filePath, r.qualifier)
			}) {
				continue
			}
			targets := s.resolveReference(caller, r, maxSignatureParseBytes)
			if len(targets) == 1 && !targets[0].file.IsSelected(targets[0].file.GetHeaderRange(targets[0].Definition)) {
				signatures = append(signatures, formatSignature(targets[0]))
				byteCount += len(signatures[len(signatures)-1])
			}
		}
	}
	if len(signatures) > 0 {
		s.addNote("Called by the code below:\n" + strings.Join(signatures, "\n"))
	}
}
