// Package tools defines the tools that a model can call on a work tree. A call is first
// planned, which has no side effects and determines the required approval, and then run.
// Tools do not commit: the caller wraps each modifying Action in a checkpoint.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"miniclaude/tools/textedit"
)

// Tool is a function that a model can call.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage // a JSON schema, with properties in call order
	ReadOnly    bool

	// PlanCall validates arguments without side effects. An error is addressed to the model.
	PlanCall func(ctx context.Context, arguments json.RawMessage) (Action, error)
}

// Action is a validated tool call that has not run yet.
type Action struct {
	Target           string           // the path, or the command
	ApprovalRequest  *ApprovalRequest // must be approved before Run; nil if no approval is required
	ModifiesWorkTree bool             // Run may change the work tree
	Paths            []string         // the paths that Run modifies; nil for a command or MCP call, where they are unknown
	ContainsSecret   bool             // the ApprovalRequest is about storing a secret in git history
	Run              func(ctx context.Context) Result
}

// ApprovalRequest is shown to the user before an Action runs.
type ApprovalRequest struct {
	Title  string
	Detail string // exactly what will happen

	// AddToAllowlist persists the approval for this repository. It is nil if that option is not offered.
	AddToAllowlist func() error

	// ManualApprovalReason, if not empty, is the reason that --yes cannot approve.
	ManualApprovalReason string
}

// Approval is the user's response to an ApprovalRequest. Reason is forwarded to the model.
type Approval struct {
	IsApproved bool
	Reason     string
}

// Result is the outcome of a tool call. Text is sent to the model.
type Result struct {
	Text           string
	Failed         bool
	HasNoMatches   bool // a search found nothing
	HasSyntaxError bool // the file that was written has a syntax error
	IsPrivate      bool // Text comes from a file excluded from checkpoints and must not be stored

	// UnsandboxedRetry is the same command without the sandbox, set if the sandbox probably caused the failure.
	UnsandboxedRetry *Action
}

func newFailedResult(err error) Result {
	return Result{Text: err.Error(), Failed: true}
}

// defineTool creates a Tool whose arguments decode into T. parameters lists the names in call
// order; each is a required string unless suffixed with "#" (integer), "!" (boolean) or "?" (optional).
func defineTool[T any](name, description, parameters string, readOnly bool, plan func(context.Context, T) (Action, error)) Tool {
	var properties, required []string
	for _, parameter := range strings.Fields(parameters) {
		key, kind := strings.TrimRight(parameter, "#!?"), "string"
		if strings.Contains(parameter, "#") {
			kind = "integer"
		} else if strings.Contains(parameter, "!") {
			kind = "boolean"
		}
		properties = append(properties, fmt.Sprintf(`%q:{"type":%q}`, key, kind))
		if !strings.HasSuffix(parameter, "?") {
			required = append(required, key)
		}
	}
	schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + "}"
	if len(required) > 0 {
		schema += `,"required":["` + strings.Join(required, `","`) + `"]`
	}
	usage := fmt.Sprintf("call %s with {%s}", name, strings.NewReplacer("#", "", "!", "", " ", ", ").Replace(parameters))
	return Tool{
		Name: name, Description: description, Schema: json.RawMessage(schema + "}"), ReadOnly: readOnly,
		PlanCall: func(ctx context.Context, raw json.RawMessage) (Action, error) {
			var fields map[string]json.RawMessage
			if err := json.Unmarshal(raw, &fields); err != nil {
				return Action{}, fmt.Errorf("the arguments are not a JSON object; %s", usage)
			}
			for _, key := range required {
				if value, ok := fields[key]; !ok || string(value) == "null" {
					return Action{}, fmt.Errorf("%s is missing; %s", key, usage)
				}
			}
			var arguments T
			if err := json.Unmarshal(raw, &arguments); err != nil {
				return Action{}, fmt.Errorf("an argument has the wrong type; %s, each a string, a whole number for a line, or a boolean for a flag", usage)
			}
			action, err := plan(ctx, arguments)
			if err != nil { // set Target, so that the user still sees the subject of the call
				_ = json.Unmarshal(fields[strings.TrimRight(strings.Fields(parameters)[0], "?")], &action.Target)
				action.Target = textedit.TruncateLine(action.Target, textedit.MaxLineBytes)
			}
			return action, err
		},
	}
}
