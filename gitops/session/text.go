package session

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

// formatList joins paths with commas, abbreviating lists of more than six.
func formatList(paths []string) string {
	if len(paths) > 6 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:5], ", "), len(paths)-5)
	}
	return strings.Join(paths, ", ")
}

// formatRelativePaths formats paths relative to the current directory.
func (s *Session) formatRelativePaths(paths ...string) string {
	return formatList(mapStrings(paths, func(path string) string { return gitops.FormatRelativePath(s.repo.Prefix, path) }))
}

// maskAndTruncate truncates text to maxBytes. It masks secrets first, so that no partial secret remains.
func maskAndTruncate(text string, maxBytes int) string {
	if text = secrets.MaskText(strings.TrimSpace(text[:min(len(text), maxBytes+16<<10)])); len(text) > maxBytes {
		return strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	return text
}

func collapseWhitespace(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(c rune) bool { return c == ' ' || unicode.IsControl(c) }), " ")
}

func mapStrings(texts []string, transform func(string) string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = transform(text)
	}
	return texts
}

func formatSubjects(steps []Step) string {
	var texts []string
	for _, step := range steps {
		texts = append(texts, step.Subject)
	}
	return formatList(texts)
}
