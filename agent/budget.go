package agent

import (
	"fmt"

	"miniclaude/agent/llm"
	"miniclaude/gitops/event"
)

// maxResponseTokens caps the part of the context that is reserved for the response.
const maxResponseTokens = 4096

// getPromptTokenBudget returns the context size minus the tokens reserved
// for the response: 25% of the context, at most maxResponseTokens.
func (r *turnState) getPromptTokenBudget() int {
	return r.Model.ContextSize - min(r.Model.ContextSize/4, maxResponseTokens)
}

// trimRequest builds the next request within tokenBudget. It trims well below
// the budget, because each trim invalidates the server's prompt cache.
func (r *turnState) trimRequest(tokenBudget int) (llm.Request, error) {
	request := r.protocol.BuildRequest()
	if request.EstimateTokens() <= tokenBudget {
		return request, nil
	}
	r.Workspace.ClearReadState()
	r.loopDetector.clearSeenResults()
	if r.state.History.PruneOldResults() {
		r.emitEvent(event.Event{Kind: event.KindPrune})
		r.emitNotice("the context was nearly full, so old tool results were dropped from it")
		request = r.protocol.BuildRequest()
	}
	if request.EstimateTokens() > tokenBudget*3/4 && r.state.History.CanCompact() {
		r.emitEvent(r.state.History.BuildSummary(tokenBudget / 6))
		request = r.protocol.BuildRequest()
	}
	for maxBytes := tokenBudget * 3 / 2; request.EstimateTokens() > tokenBudget && maxBytes > 200; maxBytes /= 2 {
		if r.state.History.TruncateEvents(maxBytes) {
			r.emitNotice("the latest results were truncated to fit the context")
			request = r.protocol.BuildRequest()
		}
	}
	if request.EstimateTokens() > tokenBudget {
		return request, &IncompleteTurnError{Reason: fmt.Sprintf("the context is full: the task and the rules use about %d of its %d tokens, which leaves too few for the response; "+
			"shorten the task, or raise mc.contextSize or the server's context", request.EstimateTokens(), r.Model.ContextSize)}
	}
	return request, nil
}
