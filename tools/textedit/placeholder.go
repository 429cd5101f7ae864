package textedit

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const (
	ellipsis        = `(?:\.\.\.|…)`
	remainderWord   = `(rest|remainder|remaining|existing|previous|original|other|same|unchanged)`
	codeNoun        = `(code|file|functions?|methods?|class(es)?|implementations?|contents?|tests?|imports?|logic|lines|module|script|body|component|config(uration)?)`
	unchangedPhrase = `(unchanged|(the )?same|as (is|before|above|it was|they (are|were))|here|omitted|untouched|intact|as-is)`
)

var (
	// commentPattern captures the text of a comment, a bracketed line, or a line that begins with an ellipsis.
	commentPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?://+|#+|--|;+|%|\{?/\*+|<!--|\(\*)\s*(.*?)\s*(?:\*+/\}?|-->|\*\))?$` +
			`|^[\[(<]([^\[(<]* [^\[(<]*)[\])>]$|^(` + ellipsis + `(?: .*)?)$|\s(?://|#) *(` + ellipsis + ` [^"']*)$`)
	})
	// elisionPattern matches text that always marks omitted code.
	elisionPattern = sync.OnceValue(func() *regexp.Regexp {
		subject := `((keep|leave|insert|all|the|your) )*` + remainderWord + `( \w+){0,3} ` + codeNoun
		return regexp.MustCompile(`(?i)^[\s.…(\[]*(` +
			subject + `( \w+){0,3},? \(?` + unchangedPhrase + `( below| above)?` +
			`|(the )?(rest|remainder) of( \w+){0,2} ` + codeNoun +
			`|(the rest|rest|everything else|` + codeNoun + `)( is| are| stays?| remains?)? (unchanged|the same|as before)` +
			`|.*omitted for brevity)[\s.…)\]]*$` +
			`|^` + ellipsis + `\s+\(?(the )?` + remainderWord + `\b|^` + subject + `\s*` + ellipsis + `$`)
	})
	// ambiguousElisionPattern matches text that marks omitted code only if the line count shrank. An ellipsis does in any language.
	ambiguousElisionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^` + ellipsis + `(\s|$|[^\x00-\x7f])|^[(\[]?(unchanged|no changes?|(same|unchanged) as before|(existing|previous|original) code)[.)\]]*$`)
	})
)

// CheckPlaceholders returns an error if newText replaces code with a comment such as "rest of the file unchanged".
func CheckPlaceholders(oldText, newText string) error {
	hasFewerLines := CountLines(newText) < CountLines(oldText)
	for line := range strings.Lines(newText) {
		if line = strings.TrimSpace(line); len(line) > MaxLineBytes {
			continue
		}
		match := commentPattern().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		comment := strings.Join(match[1:], "")
		if (elisionPattern().MatchString(comment) || hasFewerLines && ambiguousElisionPattern().MatchString(comment)) && !hasLine(oldText, line) {
			return fmt.Errorf("nothing was written: the placeholder %q stands for code that would be lost; write all of the code out, or change only a part with edit_file", line)
		}
	}
	return nil
}

func hasLine(text, trimmed string) bool {
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == trimmed {
			return true
		}
	}
	return false
}
