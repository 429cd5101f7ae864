package commitmsg

import (
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

// trailerPattern matches a line such as "Signed-off-by: A <a@b>" or "Fixes #12". The model could only invent one.
var trailerPattern = lazyregexp.Compile(`(?m)^(?:[A-Za-z]+(?:-[A-Za-z]+)+: .*|\pL+:? (?:\S*#\d+|https?://\S+)\.?|\(cherry picked from .*)$`)

// Style is what a log shows of how its messages are written.
type Style struct {
	subjects    []string
	exampleBody string // the shortest recent body, or "" if most commits have none
}

// ReadStyle returns the Style of the latest commits in the log of revision. An unborn branch has the zero Style.
func ReadStyle(repo *gitops.Repo, revision string) (style Style) {
	log, _ := repo.RunGit("log", "-8", "-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%s%n%b",
		"--basic-regexp", "--invert-grep", "--grep=^miniclaude: ", revision, "--")
	var bodies []string
	for _, message := range gitops.SplitRecords(secrets.MaskText(log)) {
		subject, body, _ := strings.Cut(message, "\n")
		if style.subjects, body = append(style.subjects, subject), extractFirstParagraph(body); body != "" {
			bodies = append(bodies, body)
		}
	}
	if 2*len(bodies) > len(style.subjects) {
		style.exampleBody = textedit.TruncateMiddle(slices.MinFunc(bodies, func(a, b string) int { return len(a) - len(b) }), 300)
	}
	return style
}

// extractFirstParagraph returns the first paragraph of body, without trailers and without what follows a code fence.
func extractFirstParagraph(body string) string {
	body, _, _ = strings.Cut("\n"+body, "\n```")
	paragraph, _, _ := strings.Cut(strings.TrimSpace(trailerPattern().ReplaceAllString(body, "")), "\n\n")
	return paragraph
}

// wrapLines breaks each line of text at spaces, so that it has at most width characters unless it is one word.
func wrapLines(text string, width int) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		current := ""
		for word := range strings.SplitSeq(line, " ") {
			if strings.TrimSpace(current) != "" && len([]rune(current+word)) > width {
				lines, current = append(lines, strings.TrimRight(current, " ")), ""
			}
			current += word + " "
		}
		lines = append(lines, strings.TrimRight(current, " "))
	}
	return strings.Join(lines, "\n")
}
