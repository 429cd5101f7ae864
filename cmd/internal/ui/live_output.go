package ui

import (
	"strings"
	"time"

	"miniclaude/gitops/secrets"
)

const (
	maxLiveRows = 8 // of output above the spinner
	// Without a footer, output is logged once the command has run for liveLogDelay, at most maxLoggedLines per frame.
	liveLogDelay   = time.Second
	maxLoggedLines = 20
)

// liveOutput is the latest output of a running command. It is guarded by Terminal.mu.
type liveOutput struct {
	lines       []string // the last maxLoggedLines that have not been logged
	partialLine string
}

// appendOutput adds the text of an event.KindOutputDelta. It accepts a nil receiver.
func (p *Progress) appendOutput(text string) {
	if p == nil {
		return
	}
	lines := strings.Split(secrets.MaskText(text), "\n")
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	p.output.partialLine = strings.TrimSuffix(lines[len(lines)-1], "\r")
	lines = append(p.output.lines, lines[:len(lines)-1]...)
	p.output.lines = lines[max(0, len(lines)-maxLoggedLines):]
}

// renderOutputRows returns the last rows of the output, for the footer.
func (p *Progress) renderOutputRows(width int) string {
	lines := append([]string{}, p.output.lines...)
	if p.output.partialLine != "" {
		lines = append(lines, p.output.partialLine)
	}
	return p.formatOutputLines(lines[max(0, len(lines)-maxLiveRows):], width-1)
}

// drainOutputLines removes and returns the complete lines, for a log.
func (p *Progress) drainOutputLines() string {
	text := p.formatOutputLines(p.output.lines, maxLineColumns)
	p.output.lines = nil
	return text
}

func (p *Progress) formatOutputLines(lines []string, width int) string {
	rows := make([]string, len(lines))
	for i, line := range lines {
		rows[i] = p.t.StyleDim(TruncateLine("  │ "+line, width))
	}
	return strings.Join(rows, "\n")
}
