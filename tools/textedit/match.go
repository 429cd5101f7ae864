package textedit

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"miniclaude/lazyregexp"
)

const maxReportedMatches = 5

// replacement substitutes text for the byte range [start, end).
type replacement struct {
	start, end int
	text       string
}

// findReplacement finds the unique match of oldText in text and returns its replacement.
// It tries oldText verbatim, then with each common model error corrected.
func findReplacement(text, oldText, newText string) (replacement, error) {
	if oldText == "" {
		if strings.HasSuffix(text, "\n") {
			newText = strings.TrimSuffix(newText, "\n") + "\n"
		} else if !strings.HasPrefix(newText, "\n") {
			newText = "\n" + newText
		}
		return replacement{len(text), len(text), newText}, nil
	}
	for _, normalize := range []func(text, oldText, newText string) (string, string, bool){keepVerbatim, stripLineNumbers, unescapeText} {
		oldText, newText, applies := normalize(text, oldText, newText)
		if !applies {
			continue
		}
		matches := findExactMatches(text, oldText, newText)
		if len(matches) == 0 || len(matches) == 1 && isInsideIndent(text, matches[0].start) && len(findFuzzyMatches(text, oldText, newText)) == 1 {
			matches = findFuzzyMatches(text, oldText, newText)
		}
		switch {
		case len(matches) == 1:
			return matches[0], nil
		case len(matches) > 1:
			return replacement{}, newAmbiguousMatchError(text, matches)
		}
	}
	return replacement{}, newNoMatchError(text, oldText, newText)
}

func keepVerbatim(_, oldText, newText string) (string, string, bool) {
	return oldText, newText, true
}

// lineNumberPattern matches the line prefix of cat -n, grep -n, the search tool and editors.
var lineNumberPattern = lazyregexp.Compile(`(?m)^(?:[^\s:]+\.\w+:| *L?)\d+(?: ?[:|│→]( ?)|\t|\.? |$)`)

func stripLineNumbers(text, oldText, newText string) (string, string, bool) {
	for line := range strings.Lines(oldText) {
		if strings.TrimSpace(line) != "" && !lineNumberPattern().MatchString(line) {
			return "", "", false
		}
	}
	// A space after the separator is part of the prefix, unless the file has it too.
	template := ""
	if strings.Contains("\n"+text, "\n"+lineNumberPattern().ReplaceAllString(oldText, "$1")) {
		template = "$1"
	}
	// newText is treated as numbered only if its first line is.
	if firstLine, _, _ := strings.Cut(strings.TrimLeft(newText, "\n"), "\n"); lineNumberPattern().MatchString(firstLine) {
		newText = lineNumberPattern().ReplaceAllString(newText, template)
	}
	oldText = lineNumberPattern().ReplaceAllString(oldText, template)
	return oldText, newText, strings.TrimSpace(oldText) != ""
}

// unescapeText corrects text that was JSON-escaped twice.
func unescapeText(_, oldText, newText string) (string, string, bool) {
	unescape := strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\"`, `"`).Replace
	if !strings.Contains(newText, "\n") {
		newText = unescape(newText)
	}
	return unescape(oldText), newText, !strings.Contains(oldText, "\n") && unescape(oldText) != oldText
}

// findExactMatches includes overlapping matches, and stops after maxReportedMatches+1.
func findExactMatches(text, oldText, newText string) []replacement {
	var matches []replacement
	for offset := 0; len(matches) <= maxReportedMatches; {
		index := strings.Index(text[offset:], oldText)
		if index < 0 {
			break
		}
		matches = append(matches, replacement{offset + index, offset + index + len(oldText), newText})
		offset += index + 1
	}
	return matches
}

// isInsideIndent reports whether offset is inside a line's indentation, which means that the model's depth is wrong.
func isInsideIndent(text string, offset int) bool {
	start := FindLineStart(text, offset)
	return offset > start && offset < start+len(GetIndent(text[start:]))
}

// findFuzzyMatches finds whole lines that differ from oldText only in spaces, tabs and blank lines.
func findFuzzyMatches(text, oldText, newText string) []replacement {
	var lines []string
	for line := range strings.Lines(oldText) {
		if words := strings.Fields(regexp.QuoteMeta(line)); len(words) > 0 {
			lines = append(lines, strings.Join(words, `[\t\p{Zs}]+`))
		}
	}
	pattern, err := regexp.Compile(`(?m)^[ \t]*` + strings.Join(lines, `[ \t]*\n\s*`) + `[ \t]*$`)
	if err != nil || len(lines) == 0 {
		return nil
	}
	// The match excludes the blank lines around oldText, so the same number is trimmed from newText.
	leading := strings.Count(oldText[:len(oldText)-len(strings.TrimLeft(oldText, " \t\n"))], "\n")
	trailing := strings.Count(oldText[len(strings.TrimRight(oldText, " \t\n")):], "\n")
	for ; leading > 0; leading-- {
		newText = strings.TrimPrefix(newText, "\n")
	}
	for trailing = max(trailing, 1); trailing > 0; trailing-- {
		newText = strings.TrimSuffix(strings.TrimRight(newText, " \t"), "\n")
	}
	var matches []replacement
	for offset := 0; offset < len(text) && len(matches) <= maxReportedMatches; {
		match := pattern.FindStringIndex(text[offset:])
		if match == nil {
			break
		}
		start, end := offset+match[0], offset+match[1]
		offset = start + SkipLines(text[start:], 1)
		if newText == "" {
			matches = append(matches, replacement{start, min(end+1, len(text)), ""}) // delete the lines and their trailing newline
			continue
		}
		if !strings.HasSuffix(strings.TrimRight(oldText, "\n"), " ") {
			end = start + len(strings.TrimRight(text[start:end], " \t")) // keep trailing whitespace that oldText omits
		}
		matches = append(matches, replacement{start, end, reindentText(text, text[start:end], oldText, newText)})
	}
	return matches
}

func newAmbiguousMatchError(text string, matches []replacement) error {
	count := fmt.Sprint(len(matches))
	if len(matches) > maxReportedMatches {
		count, matches = fmt.Sprint("more than ", maxReportedMatches), matches[:maxReportedMatches]
	}
	message := "old_text matches " + count + " places, so nothing was changed; add a neighbouring line to old_text and new_text to pick one, or set replace_all"
	for _, match := range matches {
		line := GetLineNumber(text, match.start)
		message += fmt.Sprintf("\nat line %d:\n%s", line, TruncateMiddle(ExtractLines(text, max(line-1, 1), min(line, 2)+1), 2*MaxLineBytes))
	}
	return errors.New(message)
}

// newNoMatchError returns an error that quotes the lines most similar to oldText.
func newNoMatchError(text, oldText, newText string) error {
	const notFound = "old_text was not found, so nothing was changed"
	if added := strings.TrimSpace(newText); len(added) >= 12 && !strings.Contains(oldText, added) {
		if index := strings.Index(text, added); index >= 0 {
			return fmt.Errorf("%s; new_text is already there at line %d, so this edit may be done", notFound, GetLineNumber(text, index))
		}
	}
	oldLines := strings.Split(strings.Trim(oldText, "\n"), "\n")
	// Each line of text adds its similarity to the start line that aligns it with one of oldText's first lines.
	var scorers []BigramSimilarity
	for _, line := range oldLines[:min(len(oldLines), 4)] {
		scorers = append(scorers, NewBigramSimilarity(strings.TrimSpace(line)))
	}
	scores := make([]float64, len(scorers)) // a ring buffer, indexed by start line
	bestLine, bestScore, lineNumber := 0, 0.3, 0
	for line := range strings.Lines(text) {
		lineNumber++
		scores[lineNumber%len(scores)] = 0
		for i, scorer := range scorers[:min(lineNumber, len(scorers))] {
			score := &scores[(lineNumber-i)%len(scores)]
			if *score += scorer.ComputeScore(strings.TrimSpace(line)); *score > bestScore {
				bestLine, bestScore = lineNumber-i, *score
			}
		}
	}
	if bestLine == 0 {
		return errors.New(notFound + "; read the file with read_file, and copy old_text from it exactly")
	}
	return fmt.Errorf("%s; copy it exactly from the closest text, at line %d:\n%s", notFound, bestLine, ExtractLines(text, bestLine, len(oldLines)))
}
