package candidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
)

// AttemptResult is the outcome of one attempt.
type AttemptResult struct {
	Err error // nil if the attempt completed the task
	// CanRetry reports that the attempt was incomplete and its changes can be
	// reverted. Any other result ends the attempts.
	CanRetry bool
	// NewFailureCount is the number of new check failures. It is 0, which ranks
	// last, if the attempt ended for another reason.
	NewFailureCount int
}

// Attempts samples attempts sequentially in the work tree of Turn.
type Attempts struct {
	Turn        *session.Turn
	MaxAttempts int // one attempt runs even if it is 0
	// Sample runs one attempt. attemptNumber starts at 1.
	Sample func(ctx context.Context, attemptNumber int) AttemptResult
	// OnRevert is called after the changes of an attempt are reverted.
	OnRevert  func()
	EmitEvent func(event.Event)
}

// Run samples until an attempt cannot be retried, and returns its error. After
// MaxAttempts it keeps the attempt with the fewest new check failures instead.
func (a Attempts) Run(ctx context.Context) error {
	var best struct {
		attemptNumber, failureCount int
		changes                     session.Attempt
		err                         error
	}
	for attemptNumber := 1; ; attemptNumber++ {
		result := a.Sample(ctx, attemptNumber)
		if !result.CanRetry {
			return result.Err
		}
		failureCount := cmp.Or(result.NewFailureCount, math.MaxInt)
		isBest, isLast := attemptNumber == 1 || failureCount < best.failureCount, attemptNumber >= a.MaxAttempts
		if isLast && isBest {
			return result.Err
		}
		changes, err := a.Turn.StashAttempt()
		if err != nil {
			return err
		}
		a.OnRevert()
		if isBest {
			best.attemptNumber, best.failureCount, best.changes, best.err = attemptNumber, failureCount, changes, result.Err
		}
		a.EmitEvent(event.Event{Kind: event.KindRetry})
		if isLast {
			a.emitNotice(fmt.Sprintf("no attempt finished; keeping attempt %d, which ranked best", best.attemptNumber))
			a.EmitEvent(event.Event{Kind: event.KindFeedback,
				Text: "An earlier attempt's changes are in place, and it did not finish. Read files again before you rely on them."})
			return errors.Join(a.Turn.RestoreAttempt(best.changes), best.err)
		}
		a.emitNotice(fmt.Sprintf("attempt %d of %d failed and was reverted; retrying", attemptNumber, a.MaxAttempts))
	}
}

func (a Attempts) emitNotice(text string) {
	a.EmitEvent(event.Event{Kind: event.KindNotice, Text: text})
}
