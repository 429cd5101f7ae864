// Package modes defines the four modes. Each is a system prompt and a tool filter.
package modes

import (
	"fmt"

	"miniclaude/agent"
	"miniclaude/tools"
)

// Auto allows every tool.
var Auto = agent.Mode{
	Name: "auto",
	Prompt: "You are a coding agent in the user's git repository. Do the task with the tools, in small edits. " +
		"Paths start at the repository's root. Changes are committed and checked for you. When done, answer briefly.",
	AllowsTool: func(tools.Tool) bool { return true },
}

// FindByName returns the mode with the given name.
func FindByName(name string) (agent.Mode, error) {
	for _, mode := range []agent.Mode{Auto, Explain, Guided, Review} {
		if mode.Name == name {
			return mode, nil
		}
	}
	return agent.Mode{}, fmt.Errorf("unknown mode %q; choose auto, explain, guided or review", name)
}
