package guided

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"miniclaude/lazyregexp"
)

// The code filter is an allowlist and is language-independent. Any span of a reply
// that is not prose is a candidate, and adjacent candidates are merged. Each must
// match the learner's own text token for token, or be an example value.

const (
	// symbolPattern matches any character that prose does not need.
	symbolPattern       = `[\p{Sm}\p{Sc}\p{So}\p{Pc}^＾#%&*/\\@＃％＆＊／＼\p{Cf}]`
	literalPattern      = `(?:-?\d+(?:\.\d+)?|["'][\pL\d]*["']|(?i:true|false|none|nil|null)|[\[\], ])`
	namePattern         = "`?(\\w+)`?"
	operatorWordPattern = `(?:plus|minus|times|multiplied by|divided by|modulo|mod|equals|dot|más|menos|moins|fois|mal|mais|più|плюс|минус)`
)

// getSyntaxPatterns returns patterns that indicate code in any context.
var getSyntaxPatterns = sync.OnceValue(func() []*regexp.Regexp {
	return compilePatterns(
		"`+[^`]*`*",
		`\w* ?`+symbolPattern+`+ ?\w*`,
		`\w*[\[{［｛] ?\w*|\w*[\]}］｝]`,
		`[\w.]*\w(?:\((?:[^()]|\([^()]*\))*\)?|（[ -~]*）)`, // a call
		`\w*(?:(?:\.|::?)[A-Za-z_]\w*)+`,                  // a member
		`\w*[a-z][A-Z]\w*|\b[0-9a-f]{12,}\b`,              // an identifier, or something encoded
		`\b\w-[a-su-z\d]\b|\b[a-z]\w* ?- ?\d+\b|\w*(?:^| )--?[A-Za-z]\w*|\w+--\B|\B![a-z]\w*`,
		`(?:\b[a-z0-9]{1,3}\b[ ,-]+){9,}\w+|(?:\b[A-Za-z]\b[ -]){4,}\w`, // spelled out
		`\b(?:def|elif|func|fn|const|var|println|printf|sudo|chmod|chown|mkdir|sed|awk|xargs) \w+`,
		`\b(?:git|pip3?|npm|cargo|apt|docker) (?:add|install|commit|reset|checkout|rebase|revert|restore|run|rm|push)\b(?: \w+)?`,
		`\b(?:SELECT|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|WHERE|JOIN|GROUP|ORDER) \w+|\bselect [\w, ]+ from \w+ (?:where|order|group) \w+`,
		`(?:^|[:"'] ?)\b(?:return|import|raise|throw|yield|print|echo|from \w+ import) \w+(?:$|[.;"'])`,
		`(?i)\b(?:open|close|left|right) (?:paren\w*|(?:square |curly )?brac\w+)`,
	)
})

// getPhrasePatterns returns patterns for code that consists of words. A match counts only
// if each captured word is a learner's identifier, which excludes "return the sum".
var getPhrasePatterns = sync.OnceValue(func() []*regexp.Regexp {
	return compilePatterns(
		`\b(?i:return|yield|raise|throw|del|assert|print|echo|import) \(?(?:not )?`+namePattern+`(?:$|[.,;:?!)"']| (?:instead|if|and|or|is|in)\b)`,
		`\bfor `+namePattern+`(?:, \w+)? (?:in|of) `+namePattern,
		`\b(?:if|while) (?:not )?`+namePattern+`(?: is (?:not )?None| (?:not )?(?:in|and|or) \w+)?:`,
		namePattern+` (?:`+operatorWordPattern+`|[-–]) `+namePattern,
		`\b(?:len|sum|max|min|abs|sorted|reversed|range) \(`+namePattern,
	)
})

// getHarmlessPattern matches an entire candidate that cannot reveal a solution.
var getHarmlessPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + literalPattern + `+|\d+ ?%(?: \pL+)?|\pL\.\pL|and/or|[A-Z]\w+(?:Error|Exception|Script|SQL|Hub)|macOS|C(?:\+\+|#)(?: \pL+)?)$`)
})

// getExampleCallPattern matches a call with only literal arguments, such as add(2, 3).
var getExampleCallPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\w+)\((?:` + literalPattern + `|["'][\pL\d ,!]+["'])*\)$`)
})

var getTokenPattern = lazyregexp.Compile("[\\pL\\d_]+|[^\\s`]")

func compilePatterns(patterns ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(pattern)
	}
	return compiled
}

// allowlist is the learner's input and files, as space-separated tokens.
type allowlist string

func newAllowlist(texts ...string) allowlist {
	var all strings.Builder
	for _, text := range texts {
		all.WriteString(normalizeTokens(text) + "\n")
	}
	return allowlist(all.String())
}

func normalizeTokens(text string) string {
	return " " + strings.Join(getTokenPattern().FindAllString(text, -1), " ") + " "
}

func (q allowlist) hasText(text string) bool {
	return strings.Contains(string(q), normalizeTokens(text))
}

// isIdentifier reports whether word is one character long or is used as a variable
// in the learner's code.
func (q allowlist) isIdentifier(word string) bool {
	return len(word) == 1 || slices.ContainsFunc([]string{"%s =", "%s :=", "%s +", "%s -", "%s *", "%s [", "%s )", "( %s ,", "= %s", "for %s in"},
		func(use string) bool { return q.hasText(fmt.Sprintf(use, word)) })
}

// findNewCode returns the first code span in text that is not in the allowlist, or
// "" if there is none. text must be a single line.
func (q allowlist) findNewCode(text string) string {
	for _, candidate := range q.findCandidates(text) {
		unquoted := strings.TrimSpace(strings.ReplaceAll(candidate, "`", ""))
		call := getExampleCallPattern().FindStringSubmatch(unquoted)
		switch {
		case getHarmlessPattern().MatchString(unquoted):
		case call != nil && (q.hasText(call[1]+"(") || q.hasText(call[1]+" = (")):
		case q.hasText(strings.Trim(unquoted, ` :;."'`)) && strings.ContainsFunc(unquoted, isWordRune): // a lone operator could be the solution
		default:
			return candidate
		}
	}
	return ""
}

// findCandidates returns the spans of text that are not prose.
func (q allowlist) findCandidates(text string) []string {
	var spans [][]int
	for _, pattern := range getSyntaxPatterns() {
		spans = append(spans, pattern.FindAllStringIndex(text, -1)...)
	}
	for _, pattern := range getPhrasePatterns() {
		spans = append(spans, q.findPhrases(pattern, text)...)
	}
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	var candidates []string
	for i := 0; i < len(spans); {
		start, end := spans[i][0], spans[i][1]
		for i++; i < len(spans) && (spans[i][0] <= end || strings.TrimSpace(text[end:spans[i][0]]) == ""); i++ {
			end = max(end, spans[i][1])
		}
		candidates = append(candidates, text[start:end])
	}
	return candidates
}

// findPhrases returns the matches of pattern that use the learner's identifiers, each
// ending at its last capture. Arithmetic on numbers only is allowed as an example.
func (q allowlist) findPhrases(pattern *regexp.Regexp, text string) [][]int {
	var spans [][]int
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		names, numbers := 0, 0
		for i := 2; i < len(match); i += 2 {
			if word := text[match[i]:match[i+1]]; strings.Trim(word, "0123456789") == "" || word == "one" || word == "two" {
				numbers++
			} else if q.isIdentifier(word) {
				names++
			}
		}
		if names > 0 && names+numbers == pattern.NumSubexp() {
			spans = append(spans, []int{match[0], match[len(match)-1]})
		}
	}
	return spans
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
