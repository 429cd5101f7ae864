package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/modes/audit"
)

const (
	maxAuditRows  = 12
	auditBarWidth = 10
)

func newAuditCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:  "audit",
		Usage: "describe the project: its components, its history and its risks",
		Description: "The facts are gathered without a model. The model, which gets no tools, then\n" +
			"summarises them, and any nonexistent path in its summary is marked.\n" +
			"The whole work tree is described, with paths from its root. Nothing is changed.",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "format", Usage: "print as `FORMAT`: text, json or markdown", Value: "text"},
			&cli.BoolFlag{Name: "no-model", Usage: "print only the facts", DisableDefaultText: true},
		}, e.newModelFlags()...),
		Action: e.runAudit,
	}}
}

func (e *env) runAudit(c *cli.Context) error {
	format := c.String("format")
	if !slices.Contains([]string{"text", "json", "markdown"}, format) {
		return app.NewUsageError("there is no format %q; use text, json or markdown", format)
	}
	if c.Args().Present() {
		return app.NewUsageError("audit takes no arguments; run it in the project, or put a task for the model in quotes")
	}
	facts, err := e.collectAuditFacts(c.Context)
	if err != nil {
		return err
	}
	shownText := ""
	// Print the facts first, since the synthesis can take minutes.
	for _, section := range facts.BuildSections(maxAuditRows) {
		shownText += formatMarkdownTable(section) + "\n\n"
		switch format {
		case "text":
			e.term.PrintResult(e.formatAuditTable(section) + "\n\n")
		case "markdown":
			e.term.PrintResult(formatMarkdownTable(section) + "\n\n")
		}
	}
	var synthesis *audit.Synthesis
	if !c.Bool("no-model") && facts.Total.Files > 0 {
		if synthesis, err = e.synthesizeAudit(c.Context, facts); err != nil {
			err = fmt.Errorf("these are the facts alone: %w", err)
		} else if synthesis.Truncated {
			err = errors.New("the synthesis was truncated; run it again, or try another model with --model")
		}
	}
	if synthesis != nil {
		shownText += synthesis.Text
	}
	e.QueueShownOutput("git mc audit", shownText)
	switch {
	case format == "json":
		return errors.Join(err, e.newJSONEncoder("  ").Encode(struct {
			*audit.Facts
			Synthesis *audit.Synthesis `json:"synthesis"`
		}{facts, synthesis}))
	case synthesis != nil && format == "markdown":
		// Keep the Markdown, but escape HTML and images, which a viewer would fetch.
		escaper := strings.NewReplacer(`\`, `\\`, "<", `\<`, "![", `!\[`)
		e.term.PrintResult("## Synthesis by " + escapeMarkdown(synthesis.Model) + "\n\n" + escaper.Replace(synthesis.Text))
	case synthesis != nil:
		e.term.PrintResult(e.term.StyleAccent("Synthesis by "+synthesis.Model) + "\n" + synthesis.Text)
	}
	return err
}

func (e *env) collectAuditFacts(ctx context.Context) (*audit.Facts, error) {
	repo, err := e.OpenRepo()
	if err != nil {
		return nil, err
	}
	defer e.term.StartProgress("reading the project").Stop()
	return audit.CollectFacts(ctx, repo)
}

func (e *env) synthesizeAudit(ctx context.Context, facts *audit.Facts) (*audit.Synthesis, error) {
	model, err := e.OpenModelAndWarnIfRemote(ctx, e.term.CanPrompt())
	if err != nil {
		return nil, err
	}
	progress := e.term.StartProgress(model.Name + " is reading the facts")
	defer progress.Stop()
	return facts.GenerateSynthesis(ctx, model, func(llm.Delta) { progress.SetLabel(model.Name + " is writing") })
}

// formatAuditCells returns a section's header and rows, with a bar chart column if the rows have shares.
func formatAuditCells(s audit.Section, formatCell func(string) string) (header []string, rows [][]string) {
	hasBarChart := s.Rows[0].Share > 0
	for _, row := range s.Rows {
		var cells []string
		for _, text := range row.Cells {
			cells = append(cells, formatCell(text))
		}
		if hasBarChart {
			cells = slices.Insert(cells, 1, ui.FormatBar(row.Share, auditBarWidth))
		}
		rows = append(rows, cells)
	}
	if hasBarChart {
		return slices.Insert(slices.Clone(s.Header), 1, ""), rows
	}
	return s.Header, rows
}

func (e *env) formatAuditTable(s audit.Section) string {
	text := e.term.StyleAccent(s.Title) + "\n" + e.term.FormatTable(formatAuditCells(s, func(text string) string { return text }))
	if s.OmittedRowCount > 0 {
		text += "\n" + e.term.StyleDim(formatOmittedRowCount(s))
	}
	return text
}

func formatOmittedRowCount(s audit.Section) string {
	return fmt.Sprintf("and %d more, in --format json", s.OmittedRowCount)
}

func formatMarkdownTable(s audit.Section) string {
	header, rows := formatAuditCells(s, escapeMarkdown)
	lines := []string{"## " + s.Title, ""}
	if header != nil {
		lines = append(lines, "| "+strings.Join(header, " | ")+" |", strings.Repeat("|---", len(header))+"|")
	}
	for _, cells := range rows {
		if header == nil {
			lines = append(lines, "- "+strings.Join(cells, ": "))
		} else {
			lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
		}
	}
	if s.OmittedRowCount > 0 {
		lines = append(lines, "", formatOmittedRowCount(s))
	}
	return strings.Join(lines, "\n")
}

// escapeMarkdown escapes text from the repository so that it is not rendered as markup.
func escapeMarkdown(text string) string {
	var escaped strings.Builder
	for _, r := range strings.ReplaceAll(text, "\n", " ") {
		if strings.ContainsRune("\\`*_[]<|&~$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
