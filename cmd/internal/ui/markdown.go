package ui

import (
	"io"
	"regexp"
	"strings"
	"sync"

	"miniclaude/lazyregexp"

	"github.com/charmbracelet/x/ansi"
)

// maxPartialLineBytes limits the cost of repainting an incomplete line for each token.
const maxPartialLineBytes = 4096

var (
	getBlockPattern  = lazyregexp.Compile(`^(\s*)(?:(#{1,6}) +|([-*+]) +|(\d+[.)]) +|(>) ?)?(.*)$`)
	getInlinePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("``.+?``|`[^`]+`" + `|\B\*\*[^*\s](?:.*?[^*\s])?\*\*|\B\*[\pL\d](?:[^*]*[^*\s])?\*\B|\[[^\]]+\]\(\w+://[^)\s]+\)`)
	})
)

// markdownRenderer renders a streaming response. Complete lines are appended to the
// scrollback and never repainted; the incomplete line is in the footer. Code is
// neither wrapped nor indented, so that it can be copied verbatim.
type markdownRenderer struct {
	t           *Terminal
	pending     string
	fence       string // // the fence that opened the current code block
	highlighter highlighter
}

func (m *markdownRenderer) writeChunk(chunk string) {
	m.pending += chunk
	var completeLines strings.Builder
	for {
		line, rest, found := strings.Cut(m.pending, "\n")
		if !found && len(line) <= maxPartialLineBytes {
			break
		}
		completeLines.WriteString(m.renderLine(strings.TrimSuffix(line, "\r")) + "\n")
		m.pending = rest
	}
	preview := *m
	partial := preview.renderLine(strings.TrimSuffix(m.pending, "\r"))
	m.t.updateFooter(func() { m.t.partialLine = partial })
	_, _ = io.WriteString(m.t.out, completeLines.String())
}

func (m *markdownRenderer) flushPending() {
	if m.pending != "" {
		m.writeChunk("\n")
	}
	m.fence = ""
}

func (m *markdownRenderer) renderLine(line string) string {
	t := m.t
	line = SanitizeText(line)
	trimmed := strings.TrimSpace(line)
	switch {
	case m.fence != "" && strings.HasPrefix(trimmed, m.fence) && strings.Trim(trimmed, m.fence[:1]) == "":
		m.fence = ""
		return t.StyleDim(line)
	case m.fence != "":
		return m.highlighter.highlightLine(t, line)
	case strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~"):
		if language := strings.TrimLeft(trimmed, trimmed[:1]); !strings.Contains(language, "`") {
			m.fence, m.highlighter = strings.TrimSuffix(trimmed, language), newHighlighter(language)
			return t.StyleDim(line)
		}
	case strings.HasPrefix(trimmed, "|"):
		return m.renderInline(line)
	case len(trimmed) >= 3 && strings.Trim(trimmed, "-") == "":
		return t.StyleDim(strings.Repeat("─", min(t.GetWidth(), 40)))
	}
	parts := getBlockPattern().FindStringSubmatch(line)
	prefix, heading, bullet, number, quote, text := parts[1], parts[2], parts[3], parts[4], parts[5], m.renderInline(parts[6])
	switch {
	case heading != "":
		prefix, text = prefix+t.StyleDim(heading)+" ", t.StyleBold(text)
	case bullet != "":
		prefix += t.StyleAccent("•") + " "
	case number != "":
		prefix += t.StyleAccent(number) + " "
	case quote != "":
		prefix += t.StyleDim("│") + " "
	}
	return wrapText(prefix+text, t.GetWidth(), strings.Repeat(" ", ansi.StringWidth(prefix)))
}

// renderInline styles code, emphasis and links. Without colour it keeps the markup.
func (m *markdownRenderer) renderInline(text string) string {
	if !m.t.hasColor {
		return text
	}
	return getInlinePattern().ReplaceAllStringFunc(text, func(span string) string {
		switch {
		case span[0] == '`':
			return m.t.applyStyle(getPalette().code, strings.Trim(span, "`"))
		case span[0] == '[':
			label, url, _ := strings.Cut(span[1:], "]")
			return label + " " + m.t.StyleDim(url)
		case span[1] == '*':
			return m.t.StyleBold(m.renderInline(span[2 : len(span)-2]))
		}
		return m.t.applyStyle(getPalette().italic, m.renderInline(span[1:len(span)-1]))
	})
}
