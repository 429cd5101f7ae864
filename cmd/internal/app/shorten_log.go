package app

import "miniclaude/agent/repomap"

// ShortenLog limits a prompt that has a stack trace or failing tests to a quarter of
// the context, which reserves tokens for the code. It requires a connected model.
func (s *Session) ShortenLog(prompt string) string {
	shortened := repomap.ShortenLog(prompt, s.model.ContextSize*3/4) // 3 bytes per token
	if shortened != prompt {
		s.EmitNotice("the log is too long for the context, so the model gets its frames, its failures and its end")
	}
	return shortened
}
