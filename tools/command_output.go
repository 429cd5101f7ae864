package tools

import (
	"bytes"
	"context"
	"strings"

	"miniclaude/gitops/subprocess"
	"miniclaude/tools/textedit"
)

// CommandOptions applies to the shell commands that run under a context.
type CommandOptions struct {
	Env []string // additional NAME=value pairs
	// ReadOnlyPaths are additional absolute paths that a sandboxed command must not write.
	ReadOnlyPaths []string
	// OnOutput receives the output as it arrives. Calls are sequential and end before Action.Run returns.
	OnOutput func(OutputChunk)
}

// OutputChunk is a part of a command's output, rendered as a terminal would show it.
type OutputChunk struct {
	Lines       string // newly completed lines, each with its newline
	PartialLine string // the current state of the unfinished line; the next chunk supersedes it
	IsPrivate   bool   // see Result.IsPrivate
}

type commandOptionsKey struct{}

// WithCommandOptions returns a context under which Action.Run applies options to a shell command.
func WithCommandOptions(ctx context.Context, options CommandOptions) context.Context {
	return context.WithValue(ctx, commandOptionsKey{}, options)
}

// maxPendingBytes is the length at which an unfinished line is rendered, and split if it is still as long.
const maxPendingBytes = 256 << 10

// terminalWriter renders output line by line, so that overwritten progress frames do not count against the size limit.
type terminalWriter struct {
	onOutput  func(OutputChunk)
	isPrivate bool

	rendered   subprocess.OutputBuffer
	pending    []byte // the unfinished line
	hasStarted bool
	isUTF16    bool // the output starts with a UTF-16 BOM, so it is decoded as a whole at the end
}

func (w *terminalWriter) Write(data []byte) (int, error) {
	if !w.hasStarted {
		w.hasStarted, w.isUTF16 = true, bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	}
	if w.isUTF16 {
		return w.rendered.Write(data)
	}
	var lines strings.Builder
	for line := range bytes.Lines(data) {
		if w.pending = append(w.pending, line...); line[len(line)-1] == '\n' {
			lines.WriteString(renderTerminalLine(string(w.pending[:len(w.pending)-1])) + "\n")
			w.pending = w.pending[:0]
		}
	}
	if end := bytes.LastIndexByte(w.pending, '\r'); len(w.pending) > maxPendingBytes && end >= 0 {
		w.pending = append([]byte(renderTerminalLine(string(w.pending[:end]))), w.pending[end:]...)
	}
	if len(w.pending) > maxPendingBytes {
		lines.WriteString(renderTerminalLine(string(w.pending)) + "\n")
		w.pending = w.pending[:0]
	}
	w.emitLines(lines.String())
	return len(data), nil
}

func (w *terminalWriter) emitLines(lines string) {
	_, _ = w.rendered.Write([]byte(lines)) // never fails
	if w.onOutput != nil {
		lastFrames := w.pending[max(0, len(w.pending)-4*textedit.MaxLineBytes):]
		if start := bytes.IndexByte(lastFrames, '\r'); start >= 0 && len(lastFrames) < len(w.pending) {
			lastFrames = lastFrames[start:]
		}
		w.onOutput(OutputChunk{Lines: lines, PartialLine: renderTerminalLine(string(lastFrames)), IsPrivate: w.isPrivate})
	}
}

// finishOutput flushes the unfinished line and returns the head and tail of the rendered output.
func (w *terminalWriter) finishOutput() string {
	if lastLine := renderTerminalLine(string(w.pending)); lastLine != "" {
		w.pending = nil
		w.emitLines(lastLine + "\n")
	}
	return textedit.DecodeText([]byte(w.rendered.String()))
}

// renderTerminalLine applies the carriage returns, backspaces and erase-line sequences
// in line, and removes other escape sequences. The result is valid UTF-8.
func renderTerminalLine(line string) string {
	line = strings.ToValidUTF8(strings.TrimRight(line, "\r"), "\uFFFD")
	if !strings.ContainsAny(line, "\r\b\x1b") {
		return line
	}
	const eraseToEnd, eraseLine = '\uFDD0', '\uFDD1' // noncharacters that survive textedit.StripEscapes
	line = strings.NewReplacer("\x1b[K", string(eraseToEnd), "\x1b[0K", string(eraseToEnd), "\x1b[2K", string(eraseLine), "\x1b[1G", "\r", "\x1b[G", "\r").Replace(line)
	var cells []rune
	column := 0
	for _, character := range textedit.StripEscapes(line) {
		switch {
		case character == '\r':
			column = 0
		case character == '\b':
			column = max(column-1, 0)
		case character == eraseToEnd:
			cells = cells[:column]
		case character == eraseLine:
			cells, column = cells[:0], 0
		case column < len(cells):
			cells[column], column = character, column+1
		default:
			cells, column = append(cells, character), column+1
		}
	}
	return string(cells)
}
