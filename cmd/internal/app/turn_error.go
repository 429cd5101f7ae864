package app

import (
	"errors"

	"miniclaude/agent"
)

// AsIncompleteTurn returns the error of a turn that ran but did not complete its task, or nil for any other err.
func AsIncompleteTurn(err error) *agent.IncompleteTurnError {
	incomplete, _ := errors.AsType[*agent.IncompleteTurnError](err)
	return incomplete
}
