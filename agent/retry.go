package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"miniclaude/agent/llm"
)

const (
	maxTransientRetries = 3
	initialRetryDelay   = 500 * time.Millisecond // doubled for each retry
	maxOverflowRetries  = 3
)

// streamReplyWithRetries is streamReply with a bounded number of retries: after a delay for a transient
// server error, and with a smaller prompt if the token estimate was too low for this model or text.
func (r *turnState) streamReplyWithRetries(ctx context.Context) (reply llm.Reply, emittedText string, err error) {
	tokenBudget, transientCount, overflowCount := r.getPromptTokenBudget(), 0, 0
	for {
		previousErr := err
		reply, emittedText, err = r.streamReply(ctx, tokenBudget)
		var irreducible *IncompleteTurnError
		switch {
		case overflowCount > 0 && errors.As(err, &irreducible): // the server's token count is more accurate than the estimate
			return reply, "", previousErr
		case llm.HasCause(err, llm.CauseContextOverflow) && overflowCount < maxOverflowRetries:
			overflowCount++
			tokenBudget = min(tokenBudget, r.protocol.BuildRequest().EstimateTokens()) * 2 / 3
			if err := r.shrinkContext(ctx); err != nil {
				return reply, "", err
			}
		case isTransientError(err) && emittedText == "" && transientCount < maxTransientRetries:
			delay := initialRetryDelay << transientCount
			transientCount++
			r.emitNotice(fmt.Sprintf("the server is unavailable; retry %d of %d in %s", transientCount, maxTransientRetries, delay))
			select {
			case <-ctx.Done():
				return reply, "", ctx.Err()
			case <-time.After(delay):
			}
		default:
			return reply, emittedText, err
		}
	}
}

func isTransientError(err error) bool {
	return llm.HasCause(err, llm.CauseTransient) || llm.HasCause(err, llm.CauseNoServer)
}
