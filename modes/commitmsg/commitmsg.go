// Package commitmsg drafts commit messages with a model.
package commitmsg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/textedit"
)

// SubjectWidth is the conventional maximum length of a subject, in characters.
// DraftMessage rejects a subject that is more than twice as long.
const SubjectWidth = 72

// Change identifies the change to describe.
type Change struct {
	Task                     string // the prompts that requested it, or ""
	FromRevision, ToRevision string
}

// DraftMessage requests a commit message for change from model: a subject and, if style has bodies,
// one paragraph. The result is untrusted model output: the caller must escape control characters.
func DraftMessage(ctx context.Context, model *llm.Model, repo *gitops.Repo, change Change, style Style) (string, error) {
	diff, err := formatChange(repo, change, min(model.ContextSize, 4000))
	if err != nil {
		return "", err
	}
	task := ""
	if change.Task != "" {
		task = "The task:\n" + textedit.TruncateMiddle(change.Task, 800) + "\n\n"
	}
	hasBody := style.exampleBody != ""
	examples := "Earlier commit subjects:\n" + textedit.TruncateMiddle(strings.Join(style.subjects, "\n"), 800)
	systemPrompt := "You write one git commit subject, in the style and language of the earlier ones. Answer with that one line only."
	instruction := "Write the subject for this change."
	if hasBody {
		examples += "\n\nThe body of one of them:\n" + style.exampleBody
		systemPrompt = "You write one git commit message, in the style and language of the earlier ones. Answer with the message only."
		instruction = "Write the subject for this change, a blank line, and a body of one or two sentences."
	}
	reply, err := model.StreamChat(ctx, llm.Request{
		Messages:  []llm.Message{llm.NewSystemMessage(systemPrompt), llm.NewUserMessage(examples + "\n\n" + task + "The change:\n" + diff + "\n\n" + instruction)},
		MaxTokens: 400,
		ShouldStopStream: func(response string) bool { // a small model can keep generating for minutes
			subject, rest := splitSubject(response)
			return subject != "" && (!hasBody || hasCompleteParagraph(rest))
		},
	})
	if err != nil {
		return "", err
	}
	if !reply.IsTruncated {
		reply.Content += "\n\n"
	}
	subject, rest := splitSubject(reply.Content)
	if subject == "" || len([]rune(subject)) > 2*SubjectWidth {
		return "", errors.New("its subject was not one short line")
	}
	if body := extractFirstParagraph(rest); hasBody && hasCompleteParagraph(rest) && body != "" && body != style.exampleBody {
		return subject + "\n\n" + wrapLines(body, SubjectWidth), nil
	}
	return subject, nil
}

func hasCompleteParagraph(text string) bool {
	return strings.Contains(strings.TrimLeft(text, " \n"), "\n\n")
}

// formatChange returns the diffstat of change and the patches of its first files, which share about maxBytes
// so that one large file cannot displace the others. Credentials files have no patch.
func formatChange(repo *gitops.Repo, change Change, maxBytes int) (string, error) {
	const maxPatchCount = 12
	diffTrees := func(args ...string) (string, error) {
		return repo.RunGit(slices.Concat([]string{"-c", "core.quotePath=false", "diff-tree", "-r", change.FromRevision, change.ToRevision}, args)...)
	}
	const maxListedCount = 20
	counts, err := diffTrees("--numstat", "-z")
	if err != nil {
		return "", err
	}
	var stat string
	var pathspecs []string
	records := gitops.SplitRecords(counts)
	for i, record := range records {
		fields := strings.SplitN(record, "\t", 3) // added lines, removed lines, path
		if i < maxListedCount {
			stat += fmt.Sprintf("%s | +%s -%s\n", fields[2], fields[0], fields[1])
		}
		if len(pathspecs) < maxPatchCount && !secrets.IsCredentialFile(fields[2]) {
			pathspecs = append(pathspecs, ":(literal)"+fields[2])
		}
	}
	if len(records) > maxListedCount {
		stat += fmt.Sprintf("and %d more files\n", len(records)-maxListedCount)
	}
	if pathspecs == nil {
		return stat, nil
	}
	diff, err := diffTrees(append([]string{"--patch", "--unified=1", "--find-renames", "--irreversible-delete", "--"}, pathspecs...)...)
	patches := strings.Split("\n"+diff, "\ndiff --git ")[1:]
	slices.SortStableFunc(patches, func(a, b string) int { return len(a) - len(b) }) // what a short patch leaves goes to the longer ones
	text := textedit.TruncateMiddle(stat, maxBytes/4)
	for i, patch := range patches {
		text += "\ndiff --git " + textedit.TruncateMiddle(secrets.MaskText(patch), max(200, (maxBytes-len(text))/(len(patches)-i)))
	}
	return text, err
}

// splitSubject returns the first newline-terminated line of response that is
// neither a code fence nor a preamble such as "Here it is:", and the text after it.
func splitSubject(response string) (subject, rest string) {
	for {
		line, remainder, isTerminated := strings.Cut(response, "\n")
		if !isTerminated {
			return "", ""
		}
		response, line = remainder, strings.TrimSpace(line)
		if unquoted, err := strconv.Unquote(line); err == nil {
			line, _, _ = strings.Cut(strings.TrimSpace(unquoted), "\n")
		}
		if line != "" && !strings.HasPrefix(line, "```") && !strings.HasSuffix(line, ":") {
			return line, response
		}
	}
}
