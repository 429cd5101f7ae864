package guided

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const maxExcerptLines = 16

// concept is the programming idea that a line depends on. It is derived from
// the line's syntax, never from the fix, which the tutor does not know.
type concept int

const (
	conceptState concept = iota
	conceptContract
	conceptArithmetic
	conceptIndex
	conceptCondition
	conceptBoundary
	conceptCount
)

// conceptTokens lists the tokens that indicate each concept. A later concept takes precedence.
var conceptTokens = [conceptCount]string{
	conceptContract:   "return yield raise throw",
	conceptArithmetic: "+ - / % // += -= *= /= ++ --",
	conceptIndex:      "[",
	conceptCondition:  "if elif while case && || and or not == != === !==",
	conceptBoundary:   "< > <= >= range",
}

// sourceLine is a line of a suspect that has code.
type sourceLine struct {
	number  int
	text    string   // with secrets masked
	names   []string // the variables, or else the called functions
	concept concept
}

// suspectCode is a Suspect with its source as it is on disk.
type suspectCode struct {
	Suspect
	isVariable bool
	lines      []sourceLine
	focusLines []sourceLine // at most maxSuspectLines of Suspect.Lines, in source order
}

// loadSuspectCode returns nil if the file of suspect cannot be read.
func loadSuspectCode(r *gitops.Repo, suspect Suspect) *suspectCode {
	text, err := repomap.NewReader(r.Root).ReadText(suspect.Path)
	if err != nil {
		return nil
	}
	file := syntax.Parse(suspect.Path, text)
	defer file.Close()
	tokensByLine := map[int][]syntax.Token{}
	for _, token := range file.ListTokens(syntax.Span{End: len(text)}) {
		if number := file.GetLineNumber(token.Start); token.Kind != syntax.TokenComment && number >= suspect.FirstLine && number <= suspect.LastLine {
			tokensByLine[number] = append(tokensByLine[number], token)
		}
	}
	code, texts := &suspectCode{Suspect: suspect}, strings.Split(text, "\n")
	if enclosing := file.FindEnclosing(suspect.FirstLine); len(enclosing) > 0 {
		code.isVariable = enclosing[0].Kind == syntax.KindVariable
	}
	for number := suspect.FirstLine; number <= min(suspect.LastLine, len(texts)); number++ {
		tokens := tokensByLine[number]
		if len(tokens) == 0 || len(tokens) == 1 && tokens[0].Kind == syntax.TokenString { // blank, a comment or a docstring
			continue
		}
		line := parseSourceLine(file, tokens)
		line.number, line.text = number, strings.TrimRight(secrets.MaskText(texts[number-1]), "\r")
		code.lines = append(code.lines, line)
	}
	for _, number := range suspect.Lines {
		index := slices.IndexFunc(code.lines, func(line sourceLine) bool { return line.number == number })
		if isSignature := index == 0 && len(code.lines) > 1 && len(suspect.Lines) > 1; index >= 0 && !isSignature && (len(code.lines[index].names) > 0 || code.lines[index].concept != conceptState) {
			code.focusLines = append(code.focusLines, code.lines[index])
		}
	}
	code.focusLines = code.focusLines[:min(len(code.focusLines), maxSuspectLines)]
	slices.SortFunc(code.focusLines, func(a, b sourceLine) int { return a.number - b.number })
	return code
}

func parseSourceLine(file *syntax.File, tokens []syntax.Token) (line sourceLine) {
	var calls, owners []string
	for i, token := range tokens {
		text, next := file.GetText(token.Span), ""
		if i+1 < len(tokens) {
			next = file.GetText(tokens[i+1].Span)
		}
		switch {
		case token.Kind == syntax.TokenOther:
			for c, list := range conceptTokens {
				if containsWord(list, text) {
					line.concept = max(line.concept, concept(c))
				}
			}
		case token.Kind != syntax.TokenIdentifier || containsWord("_ nil true false", text):
		case next == "(":
			calls = append(calls, text)
		case next == "." || next == "::" || next == "->":
			owners = append(owners, text)
		default:
			line.names = append(line.names, text)
		}
	}
	line.names = slices.Concat(line.names, owners, calls)
	return line
}

// getShortName returns the suspect's name without its scopes.
func (s Suspect) getShortName() string { return s.Name[strings.LastIndex(s.Name, ".")+1:] }

// formatExcerpt returns the first line of the function and the lines around its first focus line, with line numbers.
func (c *suspectCode) formatExcerpt() string {
	center := 0
	if len(c.focusLines) > 0 {
		center = slices.IndexFunc(c.lines, func(line sourceLine) bool { return line.number == c.focusLines[0].number })
	}
	start := max(0, min(center-maxExcerptLines/2, len(c.lines)-maxExcerptLines))
	var excerpt strings.Builder
	for i, line := range c.lines {
		if i == 0 || i >= start && i < start+maxExcerptLines {
			fmt.Fprintf(&excerpt, "%d %s\n", line.number, formatValue(line.text))
		}
	}
	return excerpt.String()
}

// listUnrankedSuspects returns the functions in files, for a lesson without a
// failing test. Those that learnerText names come first.
func listUnrankedSuspects(r *gitops.Repo, files []File, learnerText string) []Suspect {
	var named, others []Suspect
	reader, words := repomap.NewReader(r.Root), splitWords(learnerText)
	for _, file := range files {
		text, err := reader.ReadText(file.Path)
		if err != nil || filetype.IsTest(file.Path) {
			continue
		}
		for _, definition := range syntax.ListSymbols(file.Path, text) {
			if definition.Kind != syntax.KindFunction {
				continue
			}
			suspect := Suspect{Path: file.Path, Name: definition.GetQualifiedName()}
			suspect.FirstLine, suspect.LastLine = definition.GetLineRange()
			if slices.Contains(words, definition.Name) {
				named = append(named, suspect)
			} else if strings.Contains(file.Text, definition.Name) {
				others = append(others, suspect)
			}
		}
	}
	suspects := slices.Concat(named, others)
	return suspects[:min(len(suspects), maxSuspects)]
}
