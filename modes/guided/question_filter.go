package guided

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"miniclaude/lazyregexp"

	"golang.org/x/text/unicode/norm"
)

// A model that has read the code may know the fix, and can state it in any words of any
// language. So its question is checked against an allowlist: the catalog's question
// vocabulary, which has no word for an edit or an operator, and the learner's own code.

const maxQuestionBytes = 240

var (
	getInlineCodePattern = lazyregexp.Compile("`[^`]*`")
	// getQuestionTokenPattern matches inline code, an unquoted name, member or call, or any other character.
	getQuestionTokenPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("`[^`]*`" + `|[\pL\pM\pN_]+(?:\.[\pL\pN_]+)*(?:\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])?|(?s:.)`)
	})
	getQuotedNamePattern = lazyregexp.Compile(`\B'([\w.]+)'\B`)
)

// questionFilter validates the questions of a model that has read the learner's code.
type questionFilter struct {
	catalog *catalog
	code    allowlist // the code and test results that a question may quote
	names   []string  // a question must mention one
}

// validateQuestion returns question with the learner's identifiers as inline code, and whether it may be shown.
func (f questionFilter) validateQuestion(question string) (formatted string, isValid bool) {
	if len(question) > maxQuestionBytes || !strings.HasSuffix(question, "?") {
		return "", false
	}
	var hasName, hasInterrogative, hasObservation, followsPronoun bool
	for _, token := range getQuestionTokenPattern().FindAllString(getQuotedNamePattern().ReplaceAllString(question, "`$1`"), -1) {
		if name := removeAccents(token); !f.catalog.isQuestionWord(token) && slices.Contains(f.names, name) {
			token = name // "âge" refers to the variable age
		}
		words := splitWords(token)
		switch {
		case len(words) == 0:
			if !strings.Contains(" \u00a0\u202f,:'’-?", token) && token != "`[]`" {
				return "", false
			}
		case f.catalog.isQuestionWord(token) || isNumber(token):
			hasInterrogative = hasInterrogative || containsWord(f.catalog.interrogatives, token)
			hasObservation = hasObservation || containsWord(f.catalog.observationWords, token)
			followsPronoun = containsWord(f.catalog.pronouns, token)
		case followsPronoun || !f.isQuotable(token):
			return "", false
		default:
			hasName = hasName || slices.ContainsFunc(words, func(word string) bool { return slices.Contains(f.names, word) })
			token = "`" + strings.Trim(token, "`") + "`"
		}
		formatted += token
	}
	if !hasName || !hasInterrogative || !hasObservation || f.code.findNewCode(formatted) != "" {
		return "", false
	}
	return formatted, true
}

func removeAccents(word string) string {
	return string(slices.DeleteFunc([]rune(norm.NFD.String(word)), unicode.IsMark))
}

// isQuotable reports whether each word of token is a number or occurs in the learner's code. An
// unquoted word must be one of f.names, because comments and strings contain ordinary prose.
func (f questionFilter) isQuotable(token string) bool {
	words := splitWords(token)
	if words[0] == token {
		return slices.Contains(f.names, token) || strings.Contains(token, "_") && f.code.hasText(token)
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !isNumber(word) && !f.code.hasText(word) })
}
