package resolve

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"miniclaude/agent/llm"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
)

// ChatFunc sends one request to a model.
type ChatFunc func(context.Context, llm.Request) (llm.Reply, error)

// maxChunkTokens bounds the three versions of the lines that the model is asked about.
const maxChunkTokens = 3000

// findReasonNotToSend returns why the model must not be asked about f, or "".
func (f *File) findReasonNotToSend() string {
	switch {
	case secrets.IsCredentialFile(f.Path):
		return "a credentials file is not sent to the model"
	case filetype.IsLockFile(f.Path):
		return "a lock file: regenerate it with its package manager"
	case filetype.IsGenerated(f.Path, joinItems(f.stages.Ours)):
		return "a generated file: regenerate it"
	}
	return ""
}

// ResolveWithModel asks about the chunks of c that MergeWithoutModel left. It sets either
// c.Resolution or c.Reason, and returns an error only if a request fails.
func (f *File) ResolveWithModel(ctx context.Context, chat ChatFunc, contextSize int, c *Conflict, history History) error {
	if c.Resolution != nil || c.IsEdited() {
		return nil
	}
	if c.Reason = f.findReasonNotToSend(); c.Reason != "" {
		return nil
	}
	if slices.ContainsFunc(c.chunks, func(part chunk) bool {
		return part.resolution == nil && llm.EstimateTokens(joinItems(slices.Concat(part.Base, part.Ours, part.Theirs))) > min(maxChunkTokens, contextSize/2)
	}) {
		c.Reason = "too large for the model"
		return nil
	}
	chunks := slices.Clone(c.chunks)
	runnersUp := make([][]Resolution, len(chunks))
	before, _ := f.GetContext(c, promptContextLines)
	for i, part := range chunks {
		if part.resolution != nil {
			continue
		}
		preceding, _ := joinChunks(chunks[:i])
		q := question{Versions: part.Versions, path: f.Path, before: slices.Concat(before, preceding.Lines), history: history}
		q.before = q.before[max(len(q.before)-promptContextLines, 0):]
		candidates := listCandidates(part)
		isLast := !slices.ContainsFunc(chunks[i+1:], func(later chunk) bool { return later.resolution == nil })
		resolution, err := askModel(ctx, chat, q, candidates, func(candidate Resolution) error {
			if !isLast { // the conflict need not parse until all its chunks are resolved
				return nil
			}
			return f.validateResolution(c, replaceChunk(chunks, i, candidate))
		})
		if rejection, isRejection := errors.AsType[rejectionError](err); isRejection {
			c.Reason = rejection.Error()
			return nil
		} else if err != nil {
			return err
		}
		chunks[i].resolution, runnersUp[i] = &resolution, candidates
	}
	resolution, _ := joinChunks(chunks)
	c.Resolution = &resolution
	for i, candidates := range runnersUp {
		for _, candidate := range candidates {
			// In a test file, the check would favour the side that has fewer tests.
			if !slices.Equal(candidate.Lines, chunks[i].resolution.Lines) && (candidate.Method == methodBoth || !filetype.IsTest(f.Path)) {
				c.alternatives = append(c.alternatives, replaceChunk(chunks, i, candidate))
			}
		}
	}
	return nil
}

// replaceChunk returns the resolution of a conflict whose chunk at index is resolved by resolution.
func replaceChunk(chunks []chunk, index int, resolution Resolution) Resolution {
	chunks = slices.Clone(chunks)
	chunks[index].resolution = &resolution
	joined, _ := joinChunks(chunks)
	return joined
}

// The methods of a Resolution that the model chose or wrote.
const (
	methodBoth    = "kept both changes"
	methodOurs    = "kept ours"
	methodTheirs  = "kept theirs"
	methodWritten = "rewritten"
)

// rejectionError is the reason that the model's answers resolve nothing.
type rejectionError struct{ error }

// askModel returns the first resolution that the model supports and validate accepts. A small model favours
// a position in the prompt, so one side is discarded only if the model also selects it with the sides reversed.
func askModel(ctx context.Context, chat ChatFunc, q question, candidates []Resolution, validate func(Resolution) error) (Resolution, error) {
	reply, err := chat(ctx, q.newChoiceRequest())
	if err != nil {
		return Resolution{}, err
	}
	choice := parseChoice(reply.Content)
	method := map[string]string{"A": methodOurs, "B": methodTheirs, "both": methodBoth}[choice]
	if method == methodOurs || method == methodTheirs {
		if reply, err = chat(ctx, q.swapSides().newChoiceRequest()); err != nil {
			return Resolution{}, err
		}
		switch reversed := parseChoice(reply.Content); reversed {
		case "both":
			method = methodBoth
		case choice, "":
			return Resolution{}, rejectionError{errors.New("the model selected no side consistently")}
		}
	}
	for _, candidate := range candidates {
		if candidate.Method == method && validate(candidate) == nil {
			return candidate, nil
		}
	}
	// "both" stays among the answers even here: a small model that is forced to select a side mostly selects the last one.
	if q.areAlternatives() {
		return Resolution{}, rejectionError{errors.New("the changes exclude each other, and the model selected neither")}
	}
	if reply, err = chat(ctx, q.newWriteRequest()); err != nil {
		return Resolution{}, err
	}
	lines, err := q.parseWrittenLines(reply)
	written := Resolution{Lines: lines, Method: methodWritten, IsFromModel: true}
	if err == nil {
		err = validate(written)
	}
	if err != nil {
		return Resolution{}, rejectionError{errors.New("the model's merge was rejected: " + err.Error())}
	}
	return written, nil
}

// parseWrittenLines returns the lines in reply, without repeated context. It returns an error unless they apply both changes and nothing else.
func (q question) parseWrittenLines(reply llm.Reply) ([]string, error) {
	lines, _ := ExtractCodeBlock(reply.Content)
	all := slices.Concat(q.Base, q.Ours, q.Theirs)
	for len(lines) > 0 && slices.Contains(q.before, lines[0]) && !slices.Contains(all, lines[0]) {
		lines = lines[1:]
	}
	text := joinItems(all)
	switch {
	case reply.IsTruncated || isBlank(joinItems(lines)):
		return nil, errors.New("the reply is empty or truncated")
	case !utf8.ValidString(text) || secrets.MaskText(text) != text:
		return nil, errors.New("the lines contain a secret or are not UTF-8")
	}
	base, ours, theirs, written := countTokens(q.Base), countTokens(q.Ours), countTokens(q.Theirs), countTokens(lines)
	for _, token := range splitTokens(slices.Concat(all, lines)) {
		// A change that both sides made counts once or twice.
		oursChange, theirsChange, change := ours[token]-base[token], theirs[token]-base[token], written[token]-base[token]
		low, high := oursChange+theirsChange, oursChange+theirsChange
		if oursChange > 0 && theirsChange > 0 {
			low = max(oursChange, theirsChange)
		} else if oursChange < 0 && theirsChange < 0 {
			high = min(oursChange, theirsChange)
		}
		if isWord(token) && (change < low || change > high) || written[token] > 0 && !strings.Contains(text, token) && !strings.Contains(",;", token) {
			return nil, errors.New("it drops a change or adds text of its own")
		}
	}
	if repeatsChangedLine(q.Versions, lines) {
		return nil, errors.New("it keeps two versions of one line")
	}
	return restoreIndentation(lines, slices.Concat(q.Ours, q.Theirs)), nil
}

// repeatsChangedLine reports whether lines is longer than applying both changes to the base can make it.
func repeatsChangedLine(v Versions, lines []string) bool {
	return len(lines) > max(len(v.Ours), len(v.Theirs), len(v.Ours)+len(v.Theirs)-len(v.Base))
}

// restoreIndentation indents lines if the model removed the indentation that all lines of sides have.
func restoreIndentation(lines, sides []string) []string {
	findMargin := func(lines []string) string {
		lines = slices.DeleteFunc(slices.Clone(lines), isBlank)
		if len(lines) == 0 {
			return ""
		}
		line := slices.MinFunc(lines, func(a, b string) int { return measureIndentation(a) - measureIndentation(b) })
		return line[:measureIndentation(line)]
	}
	expected, actual := findMargin(sides), findMargin(lines)
	indented := slices.Clone(lines)
	for i, line := range lines {
		if !isBlank(line) && len(actual) < len(expected) {
			indented[i] = expected + line[len(actual):]
		}
	}
	return indented
}

func isWord(token string) bool {
	return strings.ContainsFunc(token, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

func countTokens(lines []string) map[string]int {
	counts := map[string]int{}
	for _, token := range splitTokens(lines) {
		if !isBlank(token) {
			counts[token]++
		}
	}
	return counts
}

// haveSimilarWords reports whether more than half of the words of the shorter text occur in the other, as in two versions of one addition.
func haveSimilarWords(a, b []string) bool {
	if len(joinItems(a)) > len(joinItems(b)) {
		a, b = b, a
	}
	wordCount, sharedCount, other := 0, 0, countTokens(b)
	for token := range countTokens(a) {
		if isWord(token) {
			wordCount, sharedCount = wordCount+1, sharedCount+min(other[token], 1)
		}
	}
	return 2*sharedCount > wordCount
}
