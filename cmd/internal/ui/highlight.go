package ui

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// keywords is one list for all languages: an occasional wrong highlight costs
// less than a lexer per language.
const keywords = " and as async await break case catch chan class const continue def default defer do done elif else" +
	" enum esac except export extends false False fi finally fn for from func function go if impl import in interface" +
	" is lambda let match mod mut new nil None not null or package pass private pub public raise range return select" +
	" static struct switch then throw trait true True try type use var void while with yield "

var getCodeTokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"""|"(?:\\.|[^"\\])*"|\B'(?:\\.|[^'\\])*'\B|` + "`[^`]*`" + `|//|/\*|--|#|[\pL\d_]+`)
})

// highlighter colours keywords, strings, numbers and comments, line by line.
type highlighter struct {
	language         string
	commentPrefix    string // // the line comment prefix
	closingDelimiter string // // closes the comment or string that is open from the previous line
}

func newHighlighter(info string) highlighter {
	language, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(info)), " ")
	h := highlighter{language: language, commentPrefix: "//"}
	if slices.Contains(strings.Fields("python py sh bash zsh shell ruby rb yaml yml toml make makefile dockerfile perl r"), language) {
		h.commentPrefix = "#"
	} else if slices.Contains(strings.Fields("sql lua haskell"), language) {
		h.commentPrefix = "--"
	}
	return h
}

func (h *highlighter) highlightLine(t *Terminal, line string) string {
	switch h.language {
	case "", "text", "txt", "console", "markdown", "md":
		return line
	case "diff", "patch":
		return strings.TrimPrefix(t.StyleDiff("@@\n"+line), t.StyleDiff("@@")+"\n")
	}
	var out strings.Builder
	for line != "" {
		if h.closingDelimiter != "" {
			body, rest, closed := strings.Cut(line, h.closingDelimiter)
			if closed {
				body, h.closingDelimiter = body+h.closingDelimiter, ""
			}
			out.WriteString(t.StyleDim(body))
			line = rest
			continue
		}
		match := getCodeTokenPattern().FindStringIndex(line)
		if match == nil {
			break
		}
		out.WriteString(line[:match[0]])
		token := line[match[0]:match[1]]
		line = line[match[1]:]
		switch {
		case token == h.commentPrefix:
			token, line = t.StyleDim(token+line), ""
		case token == `"""`:
			token, h.closingDelimiter = t.StyleDim(token), token
		case token == "/*" && h.commentPrefix == "//":
			token, h.closingDelimiter = t.StyleDim(token), "*/"
		case strings.ContainsAny(token[:1], "\"'`"):
			token = t.StyleSuccess(token)
		case '0' <= token[0] && token[0] <= '9':
			token = t.applyStyle(getPalette().code, token)
		case strings.Contains(keywords, " "+token+" "):
			token = t.StyleAccent(token)
		}
		out.WriteString(token)
	}
	return out.String() + line
}
