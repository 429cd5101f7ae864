package modes

import "miniclaude/agent"

// Explain is Auto plus a short rationale before each change.
var Explain = agent.Mode{
	Name:           "explain",
	Prompt:         Auto.Prompt + " With each change, first say why in two sentences.",
	AllowsTool:     Auto.AllowsTool,
	RequiresReason: true,
}
