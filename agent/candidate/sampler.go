package candidate

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/llm"
	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

const (
	maxTestBytes   = 600
	maxOutputBytes = 300
	// minPatchScore drops the token edits that are too unlikely to be worth a test run.
	minPatchScore = 0.004
)

// framePattern matches the lines of a stack trace that only give a position.
var framePattern = lazyregexp.Compile(`^(at |File "|Traceback |goroutine |\S+:\d+(: in \S+| \+0x\w+)?$|[-=^~_ ]+$)`)

// patch is a new version of one function.
type patch struct {
	function *function
	text     string
	score    float64  // grows with the line's suspiciousness and the model's probability, and falls with the size
	key      patchKey // set by the queue
}

// sampler produces patches for one ranking of suspects. Its methods are safe for concurrent use.
type sampler struct {
	model            *llm.Model
	failure          faultloc.Failure
	instruction      string // the user's words, as a paragraph
	topFunctionScore float64
	queue            *patchQueue
	seed             atomic.Int64

	mutex       sync.Mutex
	divergences []lineDivergence
	usages      []llm.Usage
}

// formatPrefix returns the prompt that ends at offset of f. What all prompts share comes first.
func (s *sampler) formatPrefix(f *function, offset int) string {
	text := s.formatFailure(f.Path) + formatComment(f.Path, f.Path+", after the fix")
	if f.isNew {
		text += formatComment(f.Path, s.instruction) + f.neighbours
	}
	return text + f.formatPrefix(offset)
}

// formatFailure returns the failing test and its output as code in the language of filePath.
func (s *sampler) formatFailure(filePath string) string {
	failure, test := s.failure, s.failure.Definition
	if len(test) > maxTestBytes { // keep the header, and the lines that lead to the assertion
		headerEnd, end := textedit.SkipLines(test, 1), len(test)
		if failure.AssertionLine > failure.FirstLine {
			end = textedit.SkipLines(test, failure.AssertionLine-failure.FirstLine+2)
		}
		start := max(textedit.FindLineStart(test, max(end-maxTestBytes, 0)), headerEnd)
		test = test[:headerEnd] + textedit.TruncateMiddle(test[start:end], 2*maxTestBytes)
	}
	output := ""
	for line := range strings.Lines(failure.Test.Output) {
		if line = strings.TrimSpace(line); line != "" && !framePattern().MatchString(line) && !strings.Contains(test, line) {
			output += line + "\n"
		}
	}
	output = textedit.TruncateMiddle(output, maxOutputBytes)
	if failure.Expected != "" && failure.Actual != "" {
		output = "expected " + textedit.TruncateLine(failure.Expected, maxOutputBytes/2) + "\ngot " + textedit.TruncateLine(failure.Actual, maxOutputBytes/2)
	}
	return strings.TrimRight(test, "\n") + "\n\n" + formatComment(filePath, failure.Test.Name+" failed:\n"+output) + "\n"
}

func (s *sampler) nextSeed() int { return int(s.seed.Add(1)) }

func (s *sampler) completeText(ctx context.Context, request llm.TextRequest) (llm.Reply, error) {
	return s.recordUsage(s.model.CompleteText(ctx, request))
}

func (s *sampler) streamChat(ctx context.Context, request llm.Request) (llm.Reply, error) {
	return s.recordUsage(s.model.StreamChat(ctx, request))
}

func (s *sampler) recordUsage(reply llm.Reply, err error) (llm.Reply, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.usages = append(s.usages, reply.Usage)
	return reply, err
}

func (s *sampler) addPatch(f *function, edit textEdit, score float64) {
	if score >= minPatchScore {
		s.queue.addPatch(patch{function: f, text: edit.applyTo(f.text), score: score})
	}
}

func (s *sampler) addSizedPatch(f *function, edit textEdit, score float64) {
	s.addPatch(f, edit, score*weighSize(f.text, edit))
}

// weighSize is 1 for an edit of one lexeme, and a half for one of nine.
func weighSize(text string, edit textEdit) float64 {
	return 8 / float64(7+max(countChangedLexemes(text[edit.start:edit.end], edit.replacement), 1))
}
