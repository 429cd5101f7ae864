package agent

import (
	"context"
	"errors"

	"miniclaude/agent/candidate"
	"miniclaude/agent/protocol"
)

// retryTemperature makes a retry sample a different reply.
const retryTemperature = 0.7

// runAttempts runs up to MaxAttempts attempts and leaves the best one in the work tree.
func (r *turnState) runAttempts(ctx context.Context) error {
	attempts := candidate.Attempts{
		Turn: r.turn, MaxAttempts: r.MaxAttempts, Sample: r.runAttempt,
		OnRevert: r.Workspace.ClearReadState, EmitEvent: r.emitEvent,
	}
	return attempts.Run(ctx)
}

// runAttempt resets the per-attempt state and runs the loop. attemptNumber starts at 1.
func (r *turnState) runAttempt(ctx context.Context, attemptNumber int) candidate.AttemptResult {
	r.state.StepCount, r.state.HasCheckFailure = 0, false
	r.attemptState = attemptState{correctionCounts: map[string]int{}, protocol: protocol.NewNative(&r.state)}
	if r.isConstrained() {
		r.protocol = protocol.NewConstrained(&r.state)
	}
	if attemptNumber > 1 || r.IsRetry {
		r.temperature = retryTemperature
		r.restoreVisibleLines()
	}
	result := candidate.AttemptResult{Err: r.runLoop(ctx)}
	var incomplete *IncompleteTurnError
	if errors.As(result.Err, &incomplete) && r.Repo.IsRepository() {
		result.CanRetry, result.NewFailureCount = true, incomplete.newFailureCount
	}
	return result
}
