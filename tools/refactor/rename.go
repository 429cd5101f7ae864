package refactor

import (
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const maxReportedLocations = 8

// RenameRequest names a symbol to rename in a repository.
type RenameRequest struct {
	Path    string // the file that defines the symbol
	Name    string // such as "bark" or "Dog.bark"
	NewName string
	// Sources has, by slash-separated path, the text of every file for which IsRenameInput is true.
	Sources map[string]string
	// FindGoPackage returns the directory of a package outside the repository, or "". It may be nil.
	FindGoPackage func(importPath string) string
}

// RenameResult is the outcome of a rename.
type RenameResult struct {
	Sources         map[string]string // the new text of each changed file, by its old path
	OccurrenceCount int
	NewPath         string // if not empty, the new path of RenameRequest.Path, which Java names after its type
}

// IsRenameInput reports whether a rename of a symbol in definingPath depends on the file at otherPath.
func IsRenameInput(definingPath, otherPath string) bool {
	suffixes := goRenameSuffixes
	if language := findRenameLanguage(definingPath); language != nil {
		suffixes = language.sourceSuffixes + " " + language.unparsedSuffixes + " " + language.manifestName
	}
	isServiceFile := path.Ext(definingPath) == ".java" && isJavaServiceFile(otherPath)
	return otherPath == definingPath || isServiceFile || hasListedSuffix(otherPath, suffixes) && !filetype.IsVendored(otherPath)
}

// RenameSymbol returns the files in which the symbol and every reference to it have the new name. It rejects a
// keyword, a collision, a capture and any occurrence of the name that it cannot resolve, with their locations.
func RenameSymbol(request RenameRequest) (RenameResult, error) {
	r := &renamer{RenameRequest: request, edits: map[string]map[syntax.Span]string{}}
	r.owner, r.Name = splitQualifiedName(request.Name)
	_, r.NewName = splitQualifiedName(request.NewName)
	language, keywords := findRenameLanguage(r.Path), goKeywords
	switch {
	case language != nil:
		keywords = language.keywords
	case path.Ext(r.Path) != ".go":
		return RenameResult{}, fmt.Errorf("%s is not Go, Python, JavaScript, TypeScript, Rust, Java or C; use edit_file with replace_all", r.Path)
	}
	switch {
	case !isIdentifier(r.Name) || !isIdentifier(r.NewName) || strings.Contains(r.NewName, "$") && language != &scriptRenameLanguage:
		return RenameResult{}, fmt.Errorf("name %q and new_name %q must be identifiers", request.Name, request.NewName)
	case r.Name == r.NewName:
		return RenameResult{}, fmt.Errorf("new_name is the same as name, %s", r.Name)
	case containsWord(keywords, r.NewName):
		return RenameResult{}, fmt.Errorf("%s is a keyword or reserved name; choose another new_name", r.NewName)
	}
	var err error
	if language == nil {
		err = r.renameGoSymbol()
	} else {
		err = r.renameTreeSymbol(language)
	}
	if err != nil {
		return RenameResult{}, err
	}
	result := RenameResult{NewPath: r.newPath}
	for _, edits := range r.edits {
		result.OccurrenceCount += len(edits)
	}
	result.Sources, err = r.applyRenames()
	return result, err
}

// renamer collects the edits of one rename. Name and NewName are unqualified.
type renamer struct {
	RenameRequest
	owner      string // the qualifier of the requested name, or ""
	edits      map[string]map[syntax.Span]string
	unresolved []location
	newPath    string
}

// location is an offset in one of the sources.
type location struct {
	path   string
	offset int
}

// addEdit replaces the name at offset with text. Two edits at one offset are the halves of a shorthand, which then stays one.
func (r *renamer) addEdit(at location, text string) {
	span := syntax.Span{Start: at.offset, End: at.offset + len(r.Name)}
	if r.edits[at.path] == nil {
		r.edits[at.path] = map[syntax.Span]string{}
	}
	if previous, exists := r.edits[at.path][span]; exists && previous != text {
		text = r.NewName
	}
	r.edits[at.path][span] = text
}

func (r *renamer) applyRenames() (sources map[string]string, err error) {
	sources = map[string]string{}
	for filePath, texts := range r.edits {
		var edits []textEdit
		for span, text := range texts {
			edits = append(edits, textEdit{span, text})
		}
		if sources[filePath], err = applyEdits(r.Sources[filePath], edits); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// listPathsWithWord returns the sorted paths of the sources with one of suffixes that contain word.
func (r *renamer) listPathsWithWord(word, suffixes string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Sources)), func(filePath string) bool {
		return !hasListedSuffix(filePath, suffixes) || !containsWord(r.Sources[filePath], word)
	})
}

func (r *renamer) formatLocations(locations []location) string {
	var lines []string
	for _, at := range locations {
		if len(lines) == maxReportedLocations {
			lines = append(lines, "and more")
			break
		}
		source := r.Sources[at.path]
		line := strings.TrimSpace(source[textedit.FindLineStart(source, at.offset):findLineEnd(source, at.offset)])
		lines = slices.Compact(append(lines, fmt.Sprintf("%s:%d: %s", at.path, textedit.GetLineNumber(source, at.offset), textedit.TruncateLine(line, 120))))
	}
	return strings.Join(lines, "\n")
}

// checkResolved returns an error with the locations of the unresolved occurrences, if there are any.
func (r *renamer) checkResolved() error {
	if r.unresolved == nil {
		return nil
	}
	return fmt.Errorf("cannot tell whether these refer to %s of %s; rename it with edit_file instead:\n%s", r.Name, r.Path, r.formatLocations(r.unresolved))
}

func (r *renamer) newConflictError(locations ...location) error {
	return fmt.Errorf("%s would conflict with a name that is in use, or change what a name refers to; choose another new_name:\n%s", r.NewName, r.formatLocations(locations))
}

func (r *renamer) newExternalUseError(reason string) error {
	return fmt.Errorf("%s %s, so code outside the repository may depend on its name; if it does not, rename it with edit_file", r.Name, reason)
}

// checkUniqueDeclaration returns an error unless the request matches exactly one of the declarations in Path.
func (r *renamer) checkUniqueDeclaration(matches []location) error {
	switch len(matches) {
	case 0:
		return fmt.Errorf("%s does not define %s; pass the path of the file that does", r.Path, strings.TrimPrefix(r.owner+"."+r.Name, "."))
	case 1:
		return nil
	}
	return fmt.Errorf("%s has several definitions of %s; qualify name with its type, as in Type.%s, or use edit_file:\n%s", r.Path, r.Name, r.Name, r.formatLocations(matches))
}

// splitQualifiedName returns the last two components of a name such as "Dog.bark", "Dog::bark" or "(*Dog).Bark".
func splitQualifiedName(qualified string) (owner, name string) {
	parts := append([]string{"", ""}, strings.FieldsFunc(qualified, func(r rune) bool { return strings.ContainsRune(".:#(*) ", r) })...)
	if parts[len(parts)-2] == "prototype" {
		return parts[len(parts)-3], parts[len(parts)-1]
	}
	return parts[len(parts)-2], parts[len(parts)-1]
}

func isIdentifierRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '$'
}

func isIdentifier(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return name != "" && !unicode.IsDigit(first) && !strings.ContainsFunc(name, func(r rune) bool { return !isIdentifierRune(r) })
}

func isCapitalized(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return unicode.IsUpper(first)
}

var compoundNamePattern = lazyregexp.Compile(`_\pL|\p{Ll}\p{Lu}`)

// isCompoundName reports whether name cannot be a word of prose, like get_size and getSize.
func isCompoundName(name string) bool { return compoundNamePattern().MatchString(name) }

// iterateWordOffsets yields the offset of each occurrence of word in text that is not part of a longer identifier.
func iterateWordOffsets(text, word string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for end := 0; word != ""; {
			index := strings.Index(text[end:], word)
			if index < 0 {
				return
			}
			start := end + index
			end = start + len(word)
			previous, _ := utf8.DecodeLastRuneInString(text[:start])
			next, _ := utf8.DecodeRuneInString(text[end:])
			if !isIdentifierRune(previous) && !isIdentifierRune(next) && !yield(start) {
				return
			}
		}
	}
}

func containsWord(text, word string) bool {
	for range iterateWordOffsets(text, word) {
		return true
	}
	return false
}

func hasListedSuffix(text, suffixes string) bool {
	for suffix := range strings.FieldsSeq(suffixes) {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}
