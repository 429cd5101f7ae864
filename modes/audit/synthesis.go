package audit

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"miniclaude/agent/llm"
	"miniclaude/agent/repomap"
	"miniclaude/gitops/secrets"
	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
)

const (
	instructions = "You describe a software project to an engineer who is new to it. " +
		"Use only the facts that you are given, and name only files that they name."
	synthesisRequest = "From these facts, write three short paragraphs of plain prose, with no lists or headings: " +
		"what the project is for, how it is built and tested, and what needs attention first."
	maxReplyTokens = 700
	// maxPromptTokens applies regardless of context size: local prompt processing is slow, and longer tables add little.
	maxPromptTokens       = 2500
	nonexistentPathMarker = " [no such path]"
)

// A Synthesis is the model's prose summary of the facts.
type Synthesis struct {
	Model            string   `json:"model"`
	Text             string   `json:"text"`
	NonexistentPaths []string `json:"invented_paths"` // each is marked in Text
	Truncated        bool     `json:"cut_off"`
}

// GenerateSynthesis has the model, with no tools, summarize the facts in prose.
func (f *Facts) GenerateSynthesis(ctx context.Context, model *llm.Model, onDelta func(llm.Delta)) (*Synthesis, error) {
	replyTokenBudget := min(maxReplyTokens, model.ContextSize/4)
	facts := f.formatWithinBudget(min(maxPromptTokens, model.ContextSize-replyTokenBudget-llm.EstimateTokens(instructions+synthesisRequest)-100))
	reply, err := model.StreamChat(ctx, llm.Request{
		Messages:  []llm.Message{llm.NewSystemMessage(instructions), llm.NewUserMessage(facts + "\n" + synthesisRequest)},
		MaxTokens: replyTokenBudget, OnDelta: onDelta,
	})
	if err != nil {
		return nil, err
	}
	text := strings.TrimSpace(secrets.MaskText(reply.Content))
	if text == "" {
		return nil, &llm.Error{Message: model.Name + " wrote no synthesis; try another with --model, or use --no-model"}
	}
	s := &Synthesis{Model: model.Name, Truncated: reply.IsTruncated}
	s.Text, s.NonexistentPaths = f.markNonexistentPaths(text, facts)
	return s, nil
}

// formatWithinBudget shortens the tables and the README until they fit in maxTokens.
func (f *Facts) formatWithinBudget(maxTokens int) string {
	for rows := 8; ; rows-- {
		var out strings.Builder
		if f.Readme.Text != "" {
			fmt.Fprintf(&out, "The README begins:\n%s\n", repomap.TruncateToTokens(f.Readme.Text, rows*maxReadmeTokens/8))
		}
		for _, section := range f.BuildSections(rows) {
			fmt.Fprintf(&out, "\n%s:\n", section.Title)
			for _, row := range section.Rows {
				out.WriteString(section.formatLabeledRow(row) + "\n")
			}
		}
		text := secrets.MaskText(out.String())
		if llm.EstimateTokens(text) <= maxTokens {
			return text
		} else if rows == 1 {
			return repomap.TruncateToTokens(text, maxTokens*2/3)
		}
	}
}

// formatLabeledRow labels each value, because small models confuse columns.
func (s Section) formatLabeledRow(row Row) string {
	values := slices.Clone(row.Cells[1:])
	for i := range min(len(values), len(s.Header)) {
		values[i] = s.Header[i+1] + " " + values[i]
	}
	return strings.TrimSuffix(row.Cells[0]+": "+strings.Join(values, ", "), ": ")
}

var getWordPattern = lazyregexp.Compile("`?(?:\\w+://\\S+|[\\p{Latin}\\p{Cyrillic}\\p{Greek}\\w@*./-]*[\\p{Latin}\\p{Cyrillic}\\p{Greek}\\w/])`?")

// markNonexistentPaths marks each path in text that is in neither the project nor prompt.
func (f *Facts) markNonexistentPaths(text, prompt string) (string, []string) {
	nonexistent := []string{}
	text = getWordPattern().ReplaceAllStringFunc(text, func(word string) string {
		name := strings.TrimLeft(strings.Trim(word, "`"), "*")
		if !f.isPathLike(name, word[0] == '`') || f.hasPath(name) || strings.Contains(name, "/") && containsName(prompt, name) {
			return word
		}
		if !slices.Contains(nonexistent, name) {
			nonexistent = append(nonexistent, name)
		}
		return word + nonexistentPathMarker
	})
	return text, nonexistent
}

// containsName reports whether text contains name, such as a dependency or a URL in the README.
func containsName(text, name string) bool {
	return slices.ContainsFunc(getWordPattern().FindAllString(text, -1), func(word string) bool {
		return strings.Trim(word, "`") == name || strings.HasSuffix(word, "://"+name)
	})
}

// isPathLike reports whether name resembles a path. "and/or", "CI/CD" and "Node.js" do not.
func (f *Facts) isPathLike(name string, quoted bool) bool {
	first, _, nested := strings.Cut(name, "/")
	switch suffix := path.Ext(name); {
	case strings.ContainsAny(name, ":*@") || suffix == name || name == "/":
		return false
	case suffix == ".js" && !nested && !quoted:
		return !unicode.IsUpper(rune(name[0]))
	case filetype.DetectLanguage(name) != "" && getStemLength(name) > 1 || filetype.IsLockFile(name) ||
		slices.Contains([]string{".txt", ".mod", ".cfg", ".ini", ".gradle"}, suffix):
		return true
	}
	return name == "Makefile" || name == "Dockerfile" || nested && (quoted || strings.HasSuffix(name, "/") ||
		first == "." || first == "src" || first == "lib" || f.hasPath(first+"/"))
}

// getStemLength returns the length without the extension: 1 for an abbreviation such as "a.m".
func getStemLength(name string) int { return len(name) - len(path.Ext(name)) }

// hasPath matches any sequence of whole path components, so "util.py" matches "src/util.py".
func (f *Facts) hasPath(name string) bool {
	name = strings.TrimPrefix(path.Clean(name), "/")
	return name == "." || slices.ContainsFunc(f.files, func(file *scannedFile) bool {
		return strings.Contains(file.path, name) && strings.Contains("/"+file.path+"/", "/"+name+"/")
	})
}
