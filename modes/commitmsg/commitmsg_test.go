package commitmsg

import (
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/gittest"
)

func TestDraftHasBodyOnlyIfLogHasBodies(t *testing.T) {
	const earlierBody = "The cache was never invalidated."
	longBody := strings.Repeat("word ", 19) + "end."
	for name, test := range map[string]struct{ logBody, reply, expected string }{
		"no bodies":         {"", "Add b\n\nBecause.", "Add b"},
		"only trailers":     {"Fixes #3\nSigned-off-by: A <a@example.com>", "Add b\n\nBecause.", "Add b"},
		"bodies":            {earlierBody, "Add b\n\nBecause.\n\nLet me know if this helps!", "Add b\n\nBecause."},
		"fenced":            {earlierBody, "Here it is:\n```\nAdd b\n\nBecause.\n```\nDone.", "Add b\n\nBecause."},
		"invented trailers": {earlierBody, "Add b\n\nBecause.\nCloses #9\nCo-authored-by: B <b@example.com>", "Add b\n\nBecause."},
		"copied example":    {earlierBody, "Add b\n\n" + earlierBody, "Add b"},
		"long line":         {earlierBody, "Add b\n\n" + longBody, "Add b\n\n" + longBody[:69] + "\n" + longBody[70:]},
	} {
		t.Run(name, func(t *testing.T) {
			repo := gittest.NewRepo(t, nil)
			gittest.RunGit(t, repo, "commit", "-q", "--allow-empty", "-m", "Add a\n\n"+test.logBody)
			gittest.WriteFile(t, repo, "b.txt", "new line\n")
			gittest.RunGit(t, repo, "add", "b.txt")
			change := Change{FromRevision: "HEAD", ToRevision: gittest.RunGit(t, repo, "write-tree")}
			model := llmtest.New(t, llmtest.NewTextReply(test.reply)).OpenModel(t)
			if actual, err := DraftMessage(t.Context(), model, repo, change, ReadStyle(repo, "HEAD")); err != nil || actual != test.expected {
				t.Errorf("DraftMessage returned %q, %v; expected %q", actual, err, test.expected)
			}
		})
	}
}
