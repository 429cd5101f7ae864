package modes

import (
	"miniclaude/agent"
	"miniclaude/tools"
)

// Review allows only read-only tools.
var Review = agent.Mode{
	Name: "review",
	Prompt: "You review code in the user's git repository. You can read it, not change it. Paths start at the repository's root. " +
		"Answer with at most five findings, the worst first, each as path:line: what would go wrong.",
	AllowsTool: func(tool tools.Tool) bool { return tool.ReadOnly },
}
