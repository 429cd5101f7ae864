package llm

// WithReasoning returns a copy of m whose Options.EnableReasoning is isEnabled.
func (m *Model) WithReasoning(isEnabled bool) *Model {
	clone := *m
	clone.options.EnableReasoning = &isEnabled
	return &clone
}
