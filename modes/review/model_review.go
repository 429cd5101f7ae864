package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/repomap"
	"miniclaude/gitops/secrets"
)

const (
	// maxPartTokens applies regardless of context size: small models miss more bugs
	// in a long diff, and a small part is cheap to review again.
	maxPartTokens          = 1500
	maxReplyTokens         = 900
	maxMemoryTokens        = 600
	maxCommitMessageTokens = 200
)

// ErrInvalidReply is returned when a model reply does not match its schema.
var ErrInvalidReply = errors.New("the model's reply could not be parsed")

// A Cache stores the model's replies.
type Cache interface {
	ReadCache(key string) ([]byte, bool)
	WriteCache(key string, value []byte) error
}

// ModelOptions configures RunModel. Any field may be zero.
type ModelOptions struct {
	// Executor, if set, tries to prove each claim with a test before the model is asked to confirm it.
	Executor *Executor
	// ListUnconfirmed makes the claims that are neither proved nor confirmed findings too.
	ListUnconfirmed bool
	// Cache replaces the cache in the repository.
	Cache     Cache
	OnPart    func(number, total int, path string)
	OnFinding func(Finding)
}

// RunModel has the model review every part that is not cached. Parts skipped
// because of an error or an invalid reply are appended to Unreviewed.
func (r *Review) RunModel(ctx context.Context, model *llm.Model, options ModelOptions) error {
	if r.Model = model.Name; options.Cache == nil {
		options.Cache = r.repo
	}
	memory, err := repomap.LoadMemory(r.repo, min(maxMemoryTokens, model.ContextSize/10))
	messages, messagesErr := r.readCommitMessages(ctx)
	if err = cmp.Or(err, messagesErr); err != nil {
		r.MarkUnreviewed("the review could not start")
		return err
	}
	reviewer := partReviewer{Review: r, ModelOptions: options, model: model, testedFunctions: map[string]bool{}, preamble: buildPreamble(secrets.MaskText(memory.Text))}
	availableTokens := model.ContextSize - llm.Request{Messages: reviewer.preamble}.EstimateTokens() - reviewer.getReplyTokenBudget() - maxCommitMessageTokens
	parts := r.splitIntoParts(min(maxPartTokens, availableTokens*9/10)) // token counts are estimates
	r.Parts = len(parts)
	var invalidReplyErr error
	for i, p := range parts {
		if options.OnPart != nil {
			options.OnPart(i+1, len(parts), p.path)
		}
		reviewer.commitMessages = repomap.TruncateToTokens(secrets.MaskText(strings.Join(messages[p.path], "\n")), maxCommitMessageTokens)
		reviewer.changePrompt = formatChangePrompt(p, reviewer.commitMessages)
		previousRequestCount := r.requestCount
		switch err := reviewer.reviewPart(ctx, p); {
		case errors.Is(err, ErrInvalidReply):
			r.markPartUnreviewed(p, err.Error())
			if invalidReplyErr = ErrInvalidReply; model.SchemaWarning != "" {
				invalidReplyErr = fmt.Errorf("%w: %s", ErrInvalidReply, model.SchemaWarning)
			}
		case err != nil:
			for _, remaining := range parts[i:] {
				r.markPartUnreviewed(remaining, "the review stopped early")
			}
			return err
		case r.requestCount == previousRequestCount:
			r.Cached++
		}
	}
	return invalidReplyErr
}

func (r *Review) splitIntoParts(budget int) []diffPart {
	var all []diffPart
	for _, f := range r.files {
		parts, tooLong := splitDiff(f, budget)
		all = append(all, parts...)
		for _, long := range tooLong {
			r.Unreviewed = append(r.Unreviewed, Omission{Path: f.path, Line: long.line, Reason: "the line is too long for the model"})
		}
	}
	r.Unreviewed = slices.Compact(r.Unreviewed)
	return all
}

func (r *Review) markPartUnreviewed(p diffPart, reason string) {
	first := p.lines[slices.IndexFunc(p.lines, diffLine.isChanged)]
	r.Unreviewed = append(r.Unreviewed, Omission{Path: p.path, Line: first.line, Reason: reason, isModelFailure: true})
}

// A partReviewer sends the requests for one part. They share a prefix, so the
// server can reuse its prompt cache.
type partReviewer struct {
	*Review
	ModelOptions
	model           *llm.Model
	preamble        []llm.Message
	commitMessages  string // of the commits that changed the part's file
	changePrompt    string
	testedFunctions map[string]bool // by path and qualified name
}

func (a partReviewer) getReplyTokenBudget() int { return min(maxReplyTokens, a.model.ContextSize/4) }

func (a partReviewer) reviewPart(ctx context.Context, p diffPart) error {
	var claimed claimsReply
	if err := a.requestCached(ctx, a.buildPartMessages(findQuestion), claimsSchema, &claimed); err != nil {
		return err
	}
	var seen []diffLine
	var invalidReplyErr error
	for _, claim := range claimed.Findings {
		quotedLine, ok := p.locateQuote(claim.Quote)
		if !ok || p.isMoved(quotedLine) || slices.Contains(seen, quotedLine) {
			a.Discarded++
			continue
		}
		seen = append(seen, quotedLine)
		finding := a.buildFinding(p.path, quotedLine, claim)
		if slices.ContainsFunc(a.Findings, finding.isDuplicateOf) {
			continue
		}
		switch err := a.assessClaim(ctx, p, quotedLine, &finding); {
		case errors.Is(err, ErrInvalidReply):
			invalidReplyErr = err
			continue
		case err != nil:
			return err
		}
		if finding.Status == StatusUnconfirmed {
			if a.Unconfirmed++; !a.ListUnconfirmed {
				a.Discarded++
				continue
			}
		}
		a.reportFinding(finding)
	}
	if a.Executor == nil {
		return invalidReplyErr
	}
	return cmp.Or(a.testRemovedCode(ctx, p), invalidReplyErr)
}

func (a partReviewer) reportFinding(finding Finding) {
	if a.Findings = append(a.Findings, finding); a.OnFinding != nil {
		a.OnFinding(finding)
	}
}

// assessClaim sets the Status of finding, and its Proof if there is one.
func (a partReviewer) assessClaim(ctx context.Context, p diffPart, quotedLine diffLine, finding *Finding) (err error) {
	if a.Executor != nil {
		if finding.Proof, err = a.proveClaim(ctx, *finding); err != nil || finding.Proof != nil {
			finding.Status = StatusProved
			return err
		}
	}
	isConfirmed, err := a.confirmClaim(ctx, p, quotedLine, finding.Message)
	if finding.Status = StatusUnconfirmed; isConfirmed {
		finding.Status = StatusConfirmed
	}
	return err
}

func (r *Review) findFile(path string) *changedFile {
	if index := slices.IndexFunc(r.files, func(f *changedFile) bool { return f.path == path }); index >= 0 {
		return r.files[index]
	}
	return nil
}

func (r *Review) buildFinding(path string, quotedLine diffLine, c claim) Finding {
	f := r.findFile(path)
	return Finding{
		Path: path, Line: max(1, min(quotedLine.line, len(f.lines))), Code: formatExcerpt(quotedLine.text), Removed: quotedLine.sign == '-',
		Severity: c.Severity, Message: secrets.MaskText(strings.Join(strings.Fields(c.Message), " ")), Rule: RuleModel,
	}
}

// isDuplicateOf reports whether earlier is on the same line. A RuleHugeFile finding never counts.
func (f Finding) isDuplicateOf(earlier Finding) bool {
	return f.Path == earlier.Path && f.Line == earlier.Line && earlier.Rule != RuleHugeFile
}

// A schemaReply is a decoded reply that can check its required fields.
type schemaReply interface{ isComplete() bool }

// buildPartMessages returns the conversation that asks question about the current part.
func (a partReviewer) buildPartMessages(question string) []llm.Message {
	return append(slices.Clip(a.preamble), llm.NewUserMessage(a.changePrompt+question))
}

// requestCached decodes the reply to messages into result, using the cache if possible.
// The key is the whole request, so any change of content, model or prompt is a miss.
func (a partReviewer) requestCached(ctx context.Context, messages []llm.Message, schema string, result schemaReply) error {
	key := fmt.Sprintf("review %q %q %q %s", a.model.Name, a.model.Revision, messages, schema)
	if cached, ok := a.Cache.ReadCache(key); ok && decodeReply(string(cached), result) {
		return nil
	}
	a.requestCount++
	reply, err := a.model.StreamChat(ctx, llm.Request{Messages: messages, Schema: json.RawMessage(schema), MaxTokens: a.getReplyTokenBudget()})
	switch {
	case err != nil:
		return err
	case reply.IsTruncated:
		return fmt.Errorf("%w: it was truncated at the token limit", ErrInvalidReply)
	case !decodeReply(reply.Content, result):
		return ErrInvalidReply
	}
	_ = a.Cache.WriteCache(key, []byte(secrets.MaskText(reply.Content))) // a read-only repository can still be reviewed
	return nil
}

// decodeReply ignores text around the JSON object, because some servers do not enforce the schema.
func decodeReply(reply string, result schemaReply) bool {
	start := strings.IndexByte(reply, '{')
	return start >= 0 && json.NewDecoder(strings.NewReader(reply[start:])).Decode(result) == nil && result.isComplete()
}
