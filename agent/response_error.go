package agent

import (
	"miniclaude/agent/protocol"
	"miniclaude/gitops/event"
	"miniclaude/tools"
)

// responseError describes an unusable model reply.
type responseError struct {
	description   string // shown to the user
	retryPrompt   string // sent to the model on the first occurrence
	userHint      string // shown to the user on the second occurrence
	isLoop        bool
	isCallFailure bool // the constrained protocol can prevent it
}

const rephraseHint = "rephrase the prompt, or use a stronger model (git mc models)"

var (
	emptyReplyError = responseError{description: "the model's reply was empty", userHint: rephraseHint, isCallFailure: true,
		retryPrompt: "Your reply was empty. Call a tool, or give your answer."}
	malformedCallError = responseError{description: "the server could not parse the model's tool call", userHint: "try: git config mc.toolCalling constrained", isCallFailure: true,
		retryPrompt: "Your tool call could not be read. Send it again, well formed."}
	truncatedReplyError = responseError{description: "the model's reply was truncated, and none of its calls were run", userHint: "request a smaller change, or raise mc.contextSize or the server's context",
		retryPrompt: "Your reply was cut off, and nothing of it was run. Write less at a time."}
	missingChangeError = responseError{description: "the task requests a change, but no file changed", userHint: rephraseHint,
		retryPrompt: "No file has changed: only a tool call changes a file. Make the change with a tool now."}
	missingCommandError = responseError{description: "the task requests a command, but none ran", userHint: rephraseHint,
		retryPrompt: "No command has run: only a tool call runs one. Make the call now."}
	repetitionError = responseError{description: "the reply kept repeating itself", isLoop: true}
)

func newRemainingSyntaxError(syntaxError tools.FileSyntaxError) responseError {
	return responseError{description: "a syntax error remains: " + syntaxError.Error(), userHint: "continue with another prompt, or undo the turn with git mc undo --turn",
		retryPrompt: "Your change left a syntax error. Fix it: " + syntaxError.Error()}
}

// maxFailedNativeCalls is the number of consecutive malformed calls and failed edits that ends the use of the native protocol.
const maxFailedNativeCalls = 3

// handleResponseError sends the model the retry prompt of responseErr. A second occurrence
// of the same error ends the turn, unless the constrained protocol can take over.
func (r *turnState) handleResponseError(responseErr responseError) error {
	if responseErr.isLoop {
		return r.handleLoop(responseErr.description)
	}
	r.correctionCounts[responseErr.retryPrompt]++
	if r.correctionCounts[responseErr.retryPrompt] > 1 && (!responseErr.isCallFailure || !r.switchToConstrainedProtocol()) {
		return &IncompleteTurnError{Reason: responseErr.description + "; " + responseErr.userHint}
	}
	r.emitEvent(event.Event{Kind: event.KindRepair, Text: responseErr.description, Failed: true})
	r.appendFeedback(responseErr.retryPrompt)
	return nil
}

func (r *turnState) isConstrained() bool { return r.UseConstrainedProtocol || r.hasFallenBack }

// switchToConstrainedProtocol replaces the native protocol for the rest of the turn. It returns false if that is not permitted, or already done.
func (r *turnState) switchToConstrainedProtocol() bool {
	if r.isConstrained() || r.OnFallbackSuccess == nil {
		return false
	}
	r.emitNotice("the model's native tool calls keep failing; continuing with the constrained protocol")
	r.hasFallenBack, r.protocol, r.loopDetector = true, protocol.NewConstrained(&r.state), loopDetector{}
	clear(r.correctionCounts)
	return true
}
