package repomap

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

const (
	maxTaskBytes = 16 << 10 // only the start of a task with a long piped log is parsed
	maxTerms     = 16
)

// stopWords are too common in tasks to identify a file. They affect only ranking.
const stopWords = ` the and for that this with from into are not but should when then than which where what why how does
 can all any its has have had was were will would could you your our please make add fix use using new change update write
 create remove rename implement function method class file files code bug error instead also only there here now each every
 return returns called named them they out one sure don doesn must test tests explain find show tell about repository project `

// A term is a word of the task, in lower case.
type term struct {
	text string
	// identifier is the original spelling if the word is clearly an identifier, and otherwise "".
	identifier string
}

// extractTerms returns the search terms of task: identifiers, the base names of the
// named files (which match their callers and tests), then the remaining words.
func extractTerms(task string, named []string) []term {
	var terms, wordTerms []term
	for _, word := range strings.FieldsFunc(task, func(r rune) bool { return isWordSeparator(r) || isUnspacedScript(r) }) {
		parts := splitIdentifier(word)
		if len(parts) > 1 || strings.Contains(task, "`"+word+"`") || strings.Contains(task, word+"(") {
			terms = append(terms, term{strings.ToLower(word), word})
		}
		for _, part := range parts {
			if len(part) > 2 && !isStopWord(part) && !isExtension(part, named) {
				wordTerms = append(wordTerms, term{text: stemWord(part)})
			}
		}
	}
	for _, phrase := range strings.FieldsFunc(task, func(r rune) bool { return !isUnspacedScript(r) }) {
		wordTerms = append(wordTerms, term{text: phrase})
	}
	for _, name := range named {
		terms = append(terms, term{text: strings.ToLower(getFileStem(name))})
	}
	var unique []term
	for _, t := range append(terms, wordTerms...) {
		if len(t.text) > 1 && len(unique) < maxTerms && !slices.ContainsFunc(unique, func(u term) bool { return u.text == t.text }) {
			unique = append(unique, t)
		}
	}
	return unique
}

func isWordSeparator(r rune) bool {
	return r != '_' && r != '$' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

func isStopWord(word string) bool { return strings.Contains(stopWords, " "+strings.ToLower(word)+" ") }

func isExtension(word string, named []string) bool {
	return slices.ContainsFunc(named, func(name string) bool { return path.Ext(name) == "."+word })
}

// splitIdentifier turns parseURL or parse_url into parse and url.
func splitIdentifier(word string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range word {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte('_')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return r == '_' })
}

// stemWord removes an English suffix, so that "parsing" matches "parse".
func stemWord(word string) string {
	for _, suffix := range []string{"ing", "ies", "ed", "es", "s"} {
		if stem, ok := strings.CutSuffix(word, suffix); ok && len(stem) > 3 {
			return stem
		}
	}
	return word
}
