package secrets

import (
	"iter"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// rule detects one secret format. Its pattern is compiled and run only where one of its
// keywords occurs, so text without keywords needs a single pass.
type rule struct {
	kind        string
	keywords    []string // in lower case
	pattern     func() *regexp.Regexp
	isPlausible func(secret string) bool
	isMultiline bool
}

// newRule splits keywords on "|". The only capture group of pattern is the secret.
func newRule(kind, keywords, pattern string, isPlausible func(string) bool) rule {
	return rule{kind, strings.Split(keywords, "|"), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) }),
		isPlausible, kind == "private key"}
}

var getRules = sync.OnceValue(func() []rule {
	const assignmentKeywords = "secret|token|passw|api_key|apikey|api-key|access_key"
	return []rule{
		// The END line is optional, because truncated output can lack it.
		newRule("private key", "private key", `(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[rn]|[\w-]+: .*)*(?:[A-Za-z0-9+/=]{16,}(?:\s|\\[rn])*)+(?:[A-Za-z0-9+/=\s\\]*-----END [A-Z ]+-----)?)`, acceptAnyValue),
		newRule("AWS access key", "akia|asia", `\b((?:AKIA|ASIA)[A-Z0-9]{16})\b`, acceptAnyValue),
		newRule("GitHub token", "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_", `\b(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})`, acceptAnyValue),
		newRule("GitLab token", "glpat-", `\b(glpat-[\w-]{20,})`, acceptAnyValue),
		newRule("Slack token", "xox", `\b(xox[abeprs]-[A-Za-z0-9-]{10,})`, isRandomValue),
		newRule("Slack webhook", "hooks.slack.com", `hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})`, acceptAnyValue),
		newRule("Stripe key", "k_live_", `\b([sr]k_live_[A-Za-z0-9]{16,})`, acceptAnyValue),
		newRule("Google API key", "aiza", `\b(AIza[\w-]{35})`, acceptAnyValue),
		newRule("API key", "sk-", `(?:^|[^\w-])(sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,}))`, isRandomValue),
		newRule("Hugging Face token", "hf_", `\b(hf_[A-Za-z0-9]{34,})\b`, acceptAnyValue),
		newRule("npm token", "npm_", `\b(npm_[A-Za-z0-9]{36})\b`, acceptAnyValue),
		newRule("PyPI token", "pypi-age", `\b(pypi-AgE[\w-]{50,})`, acceptAnyValue),
		newRule("SendGrid key", "sg.", `\b(SG\.[\w-]{22}\.[\w-]{43})`, acceptAnyValue),
		newRule("JSON web token", ".eyj", `\b(eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,})`, acceptAnyValue),
		newRule("bearer token", "bearer ", `(?i)\bbearer ([\w.~+/-]{20,}=*)`, isRandomValue),
		newRule("password in a URL", "://", `://[^\s:/@"']*:([^\s:/@"'$<{%\[\\][^\s/@"']{5,})@[\w.-]`, isRandomValue),
		newRule("assigned secret", assignmentKeywords, `(?i)(?:secret|token|passw(?:or)?d|api[_-]?key|(?:access|secret)[_-]?key)["']?\s*(?::=|=>|[:=])\s*["']([\w+/=.!@#%^&*~-]{16,})["']`, isRandomValue),
		newRule("assigned secret", assignmentKeywords, `(?i)(?:secret|token|passw(?:or)?d|api[_-]?key|(?:access|secret)[_-]?key)(?:=| = |: )([A-Za-z0-9][\w+/=!@#%^~-]{15,})\s*$`, isRandomValue),
	}
})

// keyword is a lower-case substring that occurs in every match of its rule.
type keyword struct {
	text      string
	ruleIndex int
}

// keywordIndex finds up to 64 keywords in one pass: bit k of bitmasks[i][c] is set
// if byte i of keyword k equals c, ignoring case. Every keyword has at least three bytes.
type keywordIndex struct {
	keywords []keyword
	bitmasks [3][256]uint64
}

var getKeywordIndex = sync.OnceValue(func() *keywordIndex {
	index := &keywordIndex{}
	for r, rule := range getRules() {
		for _, word := range rule.keywords {
			bit := uint64(1) << len(index.keywords)
			for i := range index.bitmasks {
				index.bitmasks[i][word[i]] |= bit
				index.bitmasks[i][unicode.ToUpper(rune(word[i]))] |= bit
			}
			index.keywords = append(index.keywords, keyword{word, r})
		}
	}
	if len(index.keywords) > 64 {
		panic("secrets: more than 64 keywords")
	}
	return index
})

// appendRuleMatches appends the matches of all rules in text. Each rule scans a byte at most once.
func appendRuleMatches(matches []Match, text string) []Match {
	index, allRules := getKeywordIndex(), getRules()
	scannedOffsets := make([]int, len(allRules))
	for offset := 0; offset+2 < len(text); offset++ {
		for candidates := index.bitmasks[0][text[offset]] & index.bitmasks[1][text[offset+1]] & index.bitmasks[2][text[offset+2]]; candidates != 0; candidates &= candidates - 1 {
			candidate := index.keywords[bits.TrailingZeros64(candidates)]
			if offset >= scannedOffsets[candidate.ruleIndex] && strings.EqualFold(text[offset:min(offset+len(candidate.text), len(text))], candidate.text) && allRules[candidate.ruleIndex].canMatch(text[offset:]) {
				matches, scannedOffsets[candidate.ruleIndex] = allRules[candidate.ruleIndex].appendMatches(matches, text, offset)
			}
		}
	}
	return matches
}

// canMatch is a fast prefilter on text, which starts at a keyword. It avoids running the pattern on most non-secret occurrences.
func (r rule) canMatch(text string) bool {
	const maxLookahead = 200 // candidates still undecided after this many bytes are passed to the pattern
	text = text[:min(len(text), maxLookahead)]
	switch r.kind {
	case "private key", "bearer token":
		return true
	case "assigned secret":
		rest := strings.TrimLeftFunc(text, func(c rune) bool { return unicode.IsLetter(c) || c == '_' || c == '-' })
		rest = strings.TrimLeft(rest, "\"' \t\r\f")
		return rest == "" || rest[0] == ':' || rest[0] == '='
	}
	end := strings.IndexAny(text, " \t\n\"")
	if r.kind == "password in a URL" {
		return end < 0 || strings.Contains(text[:end], "@")
	}
	return end < 0 || end >= len("xoxb-1234567890") // the shortest token
}

// getSearchRange returns the byte range that can contain a match near offset. It includes the closing
// delimiter unless that is a newline. On a minified line the range is much shorter than the line.
func (r rule) getSearchRange(text string, offset int) (start, end int) {
	if r.isMultiline {
		return strings.LastIndexByte(text[:offset], '\n') + 1, len(text)
	}
	delimiters := "\n,;"
	if r.kind == "password in a URL" {
		delimiters = "\n \""
	}
	start = strings.LastIndexAny(text[:offset], delimiters) + 1
	switch length := strings.IndexAny(text[offset:], delimiters); {
	case length < 0:
		return start, len(text)
	case text[offset+length] == '\n':
		return start, offset + length
	default:
		return start, offset + length + 1
	}
}

// appendMatches appends the rule's matches around offset and returns the end offset of the scanned range.
func (r rule) appendMatches(matches []Match, text string, offset int) ([]Match, int) {
	start, end := r.getSearchRange(text, offset)
	if !r.isPlausible(text[start:end]) { // then no substring is plausible either
		return matches, end
	}
	for _, span := range r.pattern().FindAllStringSubmatchIndex(text[start:end], -1) {
		if from, to := start+span[2], start+span[3]; r.isPlausible(text[from:to]) && !isPlaceholder(text[from:to]) {
			matches = append(matches, Match{Kind: r.kind, Start: from, End: to})
		}
	}
	return matches, end
}

func findOccurrences(text, word string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from += len(word) {
			offset := strings.Index(text[from:], word)
			if from += offset; offset < 0 || !yield(from) {
				return
			}
		}
	}
}

// isPlaceholder reports whether secret is a dummy value, or an example from a vendor's documentation.
func isPlaceholder(secret string) bool {
	if strings.Contains(strings.ToLower(secret), "xxxxxxxx") || strings.HasSuffix(secret, "EXAMPLE") || strings.HasSuffix(secret, "EXAMPLEKEY") { // AWS
		return true
	}
	return slices.ContainsFunc([]string{
		"16C7e42F292c6912E7710c838347Ae178B4a",        // GitHub's REST API reference
		"4eC39HqLyjWDarjtT1zdp7dc",                    // Stripe's API reference
		"SflKxwRJSMeKKF2QT4fwpMeJf36POk6yJV_adQssw5c", // the signature of jwt.io's sample token
		"dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", // that of the token in RFC 7519
	}, func(example string) bool { return strings.HasSuffix(secret, example) })
}

// acceptAnyValue is the validator for formats that the pattern alone identifies.
func acceptAnyValue(string) bool { return true }

// isRandomValue distinguishes a generated value from an identifier or phrase by scoring
// transitions between digits and letters, and from lower to upper case.
func isRandomValue(secret string) bool {
	transitionScore, previous := 0, ' '
	for _, c := range secret {
		if unicode.IsDigit(c) && unicode.IsLetter(previous) || unicode.IsLetter(c) && unicode.IsDigit(previous) {
			transitionScore += 2
		} else if unicode.IsUpper(c) && unicode.IsLower(previous) {
			transitionScore++
		}
		previous = c
	}
	return transitionScore >= 6 && strings.ContainsAny(secret, "0123456789")
}
