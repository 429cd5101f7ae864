package repomap

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"miniclaude/lazyregexp"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/textedit"
)

// maxSymbolMentions bounds the lookups for a task that quotes much code.
const maxSymbolMentions = 200

// A pathMention is a file or directory that the task names.
type pathMention struct {
	path        string
	lines       excerpt.Range
	hasLines    bool
	isExplicit  bool // written with @
	isDirectory bool
}

// A symbolMention is a word of the task that may name a definition.
type symbolMention struct {
	symbol string // with dots between its parts
	// isCode is true for a word that prose cannot explain: camelCase, snake_case, qualified, quoted or called.
	isCode bool
	// isCapitalised is true for a capitalised word inside a sentence.
	isCapitalised bool
}

func (m symbolMention) getName() string { return m.symbol[strings.LastIndexByte(m.symbol, '.')+1:] }

// isUnspacedScript reports whether r belongs to a script in which a name need not be followed by a space.
func isUnspacedScript(r rune) bool {
	return r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

func isPathDelimiter(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("\"'`,;()<>“”‘’«»„，。、：；？！（）「」¿", r)
}

// listPathWords returns the words of instruction, then its quoted phrases, since a file name may contain spaces.
func listPathWords(instruction string) []string {
	words := strings.FieldsFunc(instruction, isPathDelimiter)
	if strings.ContainsFunc(instruction, isUnspacedScript) {
		words = append(words, strings.FieldsFunc(instruction, func(r rune) bool { return isPathDelimiter(r) || isUnspacedScript(r) })...)
	}
	for _, word := range strings.Fields(instruction) {
		if strings.Contains(word, ")/") { // a route group of Next.js
			words = append(words, strings.Trim(word, "\"'`,;"))
		}
	}
	for _, quote := range []string{`"`, "'", "`"} {
		for index, phrase := range strings.Split(instruction, quote) {
			if index%2 == 1 && strings.Contains(phrase, " ") {
				words = append(words, phrase)
			}
		}
	}
	return removeDuplicates(words)
}

// findPathMentions resolves the paths in instruction, and reports those with @ that do not exist.
// It also returns instruction without them.
func (s *selector) findPathMentions(instruction string) (mentions []pathMention, remainder string) {
	remainder = instruction
	for _, word := range listPathWords(instruction) {
		mention := pathMention{isExplicit: strings.HasPrefix(strings.TrimLeft(word, "[*"), "@") || strings.Contains(instruction, `@"`+word)}
		word = strings.TrimRight(strings.Trim(word, "@[]*"), ".:!?")
		if word, mention.lines, mention.hasLines = excerpt.SplitLocation(word); !mention.hasLines {
			volume := filepath.VolumeName(word)
			word, _, _ = strings.Cut(word[len(volume):], ":")
			word = volume + word
		}
		if word == "" || !mention.isExplicit && !strings.ContainsAny(word, "./") && word != "README" && !strings.HasSuffix(word, "file") {
			continue
		}
		if mention.path, mention.isDirectory = s.resolveMention(filepath.ToSlash(word), mention.isExplicit); mention.path != "" {
			mentions, remainder = append(mentions, mention), strings.ReplaceAll(remainder, word, " ")
		} else if mention.isExplicit && !strings.ContainsFunc(word, isUnspacedScript) {
			s.reportUnresolvedPath(word)
		}
	}
	return removeDuplicates(mentions), remainder
}

// resolveMention returns the path that word denotes, relative to the current directory or to the root, or as a unique suffix.
func (s *selector) resolveMention(word string, allowsDirectory bool) (resolved string, isDirectory bool) {
	candidates := []string{path.Join(s.repo.Prefix, word), path.Clean(word)}
	if relative, err := filepath.Rel(s.repo.Root, word); err == nil {
		candidates = []string{filepath.ToSlash(relative)}
	}
	for _, candidate := range candidates {
		if s.isReadableFile(candidate) {
			return candidate, false
		} else if allowsDirectory && len(s.listDirectory(candidate)) > 0 {
			return candidate, true
		}
	}
	if matches := s.listSuffixMatches(word); len(matches) == 1 && s.isReadableFile(matches[0]) {
		return matches[0], false
	}
	return "", false
}

func (s *selector) listSuffixMatches(word string) (matches []string) {
	if word == "README" {
		return slices.DeleteFunc(slices.Clone(s.paths), func(name string) bool { return strings.TrimSuffix(name, path.Ext(name)) != word })
	}
	if len(s.pathsByBaseName) >= maxPathSearches {
		return nil
	}
	for _, candidate := range s.listPathsByBaseName(path.Base(word)) {
		if strings.HasSuffix("/"+candidate, "/"+word) {
			matches = append(matches, candidate)
		}
	}
	return matches
}

func (s *selector) listDirectory(directory string) (paths []string) {
	prefix := strings.TrimPrefix(directory+"/", "./")
	for _, candidate := range s.paths {
		if strings.HasPrefix(candidate, prefix) && isPrintable(candidate) {
			paths = append(paths, candidate)
		}
	}
	return paths
}

// reportUnresolvedPath reports a word after @, unless it may be a decorator, a user name or an npm scope.
func (s *selector) reportUnresolvedPath(word string) {
	_, _, err := s.reader.ReadPrefix(path.Join(s.repo.Prefix, word), 0)
	if errors.Is(err, ErrCredentials) || errors.Is(err, ErrOutsideWorkTree) {
		s.problems = append(s.problems, fmt.Sprintf("%s is not attached: %v", word, err))
		return
	}
	candidates := s.paths
	if strings.HasSuffix(word, "/") {
		candidates = nil
		for _, name := range s.paths {
			candidates = append(candidates, path.Dir(name)+"/")
		}
		candidates = removeDuplicates(candidates)
	}
	similar := textedit.ListSimilarPaths(word, candidates)
	switch matches := s.listSuffixMatches(word); {
	case len(matches) > 1:
		s.problems = append(s.problems, fmt.Sprintf("%s is ambiguous: %s", word, joinFirst(matches, 3)))
	case len(similar) > 0 && (strings.Contains(word, "/") || path.Ext(word) != "" && path.Ext(word) == path.Ext(similar[0]) || filetype.DetectLanguage(word) != ""):
		s.problems = append(s.problems, fmt.Sprintf("%s does not exist (nearest: %s)", word, similar[0]))
	case filetype.DetectLanguage(word) != "" || strings.HasSuffix(word, "/") || strings.Contains(word, "/") && path.Ext(word) != "" || path.Ext(word) == ".txt":
		s.problems = append(s.problems, word+" does not exist")
	}
}

var (
	receiverPattern = lazyregexp.Compile(`\(\*?([\pL\d_]+)\)\.`)
	symbolPattern   = lazyregexp.Compile(`[\pL_$][\pL\pM\d_$]*(?:(?:\.|::|#)[\pL_$][\pL\pM\d_$]*)*`)
)

// findSymbolMentions returns the words of text that may name definitions. It uses their form alone, in any language.
func findSymbolMentions(text string) (mentions []symbolMention) {
	text = strings.Map(func(r rune) rune {
		if isUnspacedScript(r) {
			return '、'
		}
		return r
	}, receiverPattern().ReplaceAllString(text, "$1."))
	for _, span := range symbolPattern().FindAllStringIndex(text, maxSymbolMentions) {
		before, word, after := text[:span[0]], text[span[0]:span[1]], text[span[1]:]
		mention := symbolMention{symbol: strings.NewReplacer("::", ".", "#", ".").Replace(word)}
		firstRune, size := utf8.DecodeRuneInString(word)
		previous, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, " \t"))
		mention.isCode = strings.ContainsAny(mention.symbol, "._$") || strings.ContainsFunc(word[size:], unicode.IsUpper) && strings.ContainsFunc(word, unicode.IsLower) ||
			strings.HasPrefix(after, "(") || strings.HasSuffix(before, "`") && strings.HasPrefix(after, "`")
		mention.isCapitalised = unicode.IsUpper(firstRune) && len(word) > 1 && !strings.ContainsRune(".!?\n\uFFFD", previous) || previous == '、'
		mentions = append(mentions, mention)
	}
	return removeDuplicates(mentions)
}

// joinFirst joins the first limit items, and counts the others.
func joinFirst(items []string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}
