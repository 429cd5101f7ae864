package modes

import "miniclaude/agent"

// NewPlanMode returns the mode of one planning turn. It keeps the name of current, which the session stores.
func NewPlanMode(current agent.Mode) agent.Mode {
	return agent.Mode{
		Name: current.Name,
		Prompt: "You plan a task in the user's git repository. You can read it, not change it. Paths start at the repository's root. " +
			"Read what you need, then answer with short numbered steps that name the files and functions to change.",
		AllowsTool: Review.AllowsTool,
	}
}
