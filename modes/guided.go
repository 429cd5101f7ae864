package modes

import "miniclaude/agent"

// Guided has no tools, so its turns bypass the agent loop. Package guided defines its prompt and runs them.
var Guided = agent.Mode{Name: "guided"}
