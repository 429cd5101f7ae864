package review

import (
	"context"
	"fmt"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/repomap"
	"miniclaude/gitops/secrets"
)

const (
	maxOldCodeTokens = 60
	maxTestTokens    = 150
	callSchema       = `{"type":"object","properties":{"call":{"type":"string","maxLength":120}},"required":["call"],"additionalProperties":false}`
)

type callReply struct{ Call *string }

func (c *callReply) isComplete() bool { return c.Call != nil }

// requestTriggeringCall asks for the input on its own. Asked only for a test, a small model copies the example in the prompt.
func (p *claimProver) requestTriggeringCall(ctx context.Context) (string, error) {
	goal := "that shows this bug at `" + p.claim.Code + "`: " + p.claim.Message
	if p.claim.Removed {
		goal = "whose arguments need the removed line `" + p.claim.Code + "`. " + p.claim.Message
	}
	var reply callReply
	if err := p.requestCached(ctx, p.buildPartMessages("Write one short call of "+p.function.Name+", with literal arguments, "+goal), callSchema, &reply); err != nil {
		return "", err
	}
	return *reply.Call, nil
}

// listInstructions returns the comment above each test to sample: one with call, and one that lets the model choose again.
func (p *claimProver) listInstructions(call string) []string {
	sources := ""
	for _, caller := range p.callers {
		sources += "A caller has `" + caller.text + "`. "
	}
	if subject, _, _ := strings.Cut(p.commitMessages, "\n"); subject != "" {
		sources += "Commit: " + subject + ". "
	}
	description := "at `" + p.claim.Code + "`. " + p.claim.Message
	if p.claim.Removed {
		description = "the edge case `" + strings.TrimSpace(repomap.TruncateToTokens(p.listRemovedLines(), maxOldCodeTokens)) + "`. " + p.claim.Message
	}
	return []string{sources + "Regression test: check the result of `" + call + "`.", sources + "Regression test: call " + p.function.Name + " to check " + description}
}

// sampleTest returns the code of a test, from the cache if possible. It ends with the first assertion after a call of the function.
func (p *claimProver) sampleTest(ctx context.Context, instruction string) (string, error) {
	header := p.testFile.FormatHeader(p.function)
	request := llm.TextRequest{Prefix: secrets.MaskText(p.testFile.BuildPrompt(p.function, instruction)), MaxTokens: maxTestTokens}
	request.ShouldStopStream = func(content string) bool {
		test, err := p.testFile.ParseTest(p.function, header+content[:strings.LastIndexByte(content, '\n')+1])
		return err == nil && strings.Contains(test.Body, p.function.Name+"(") || p.testFile.IsTestComplete(header+content)
	}
	key := fmt.Sprintf("review test %q %q %q", p.model.Name, p.model.Revision, request.Prefix)
	if cached, ok := p.Cache.ReadCache(key); ok {
		return header + string(cached), nil
	}
	p.requestCount++
	reply, err := p.model.CompleteText(ctx, request)
	if err != nil {
		return "", err
	}
	content := secrets.MaskText(reply.Content)
	_ = p.Cache.WriteCache(key, []byte(content)) // a read-only repository can still be reviewed
	return header + content, nil
}

// listRemovedLines returns the lines that the change removes from the function.
func (p *claimProver) listRemovedLines() (text string) {
	first, last := p.function.GetLineRange()
	for _, change := range p.changed.changes {
		if change.sign == '-' && first <= change.line && change.line <= last+1 {
			text += change.text + "\n"
		}
	}
	return text
}
