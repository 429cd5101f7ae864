package repl

import (
	"context"
	"errors"
	"fmt"

	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops/event"
)

func (r *repl) runCheck(ctx context.Context, _ string) error {
	checkEvent, err := r.session.RunCheck(ctx)
	if err != nil {
		r.frontend.EmitEvent(event.Event{Kind: event.KindTextDelta}) // stops the spinner
		return err
	}
	r.session.QueueCheckOutput(checkEvent)
	return nil
}

func (r *repl) planTask(ctx context.Context, task string) error {
	if task == "" {
		return errors.New("/plan needs a task, as in: /plan split the parser into two files")
	}
	return r.runTurn(ctx, func(ctx context.Context) error { return r.session.RunPlanTurn(ctx, task) })
}

func (r *repl) retryTurn(ctx context.Context, _ string) error {
	if r.unsentTurn != nil {
		return r.runTurn(ctx, r.unsentTurn)
	}
	return r.runTurn(ctx, r.session.RetryTurn)
}

func (r *repl) setReasoning(_ context.Context, value string) error {
	if value != "on" && value != "off" {
		return errors.New("/think takes on or off")
	}
	r.session.SetReasoning(value == "on")
	r.session.EmitNotice("reasoning is " + value + " for this session; to keep that, run: git config mc.think " + value)
	return nil
}

func (r *repl) copyLastAnswer(context.Context, string) error {
	answer, err := r.session.ReadLastAnswer()
	if err != nil {
		return err
	}
	if r.term.CopyToClipboard(answer) {
		r.session.EmitNotice("copied the last answer")
	} else {
		r.session.EmitNotice("sent the last answer to the terminal's clipboard (OSC 52); tmux needs set-clipboard on")
	}
	return nil
}

func (r *repl) showContextUsage(ctx context.Context, _ string) error {
	const barWidth = 20
	parts, err := r.session.MeasureContext(ctx)
	if err != nil {
		return err
	}
	contextSize, totalTokens := r.session.GetModel().ContextSize, 0
	var rows [][]string
	for _, part := range parts {
		totalTokens += part.TokenCount
		rows = append(rows, []string{part.Name, fmt.Sprintf("%6d", part.TokenCount), ui.FormatBar(float64(part.TokenCount)/float64(contextSize), barWidth)})
	}
	summary := fmt.Sprintf("about %d of %d tokens (%d%%)", totalTokens, contextSize, 100*totalTokens/contextSize)
	r.term.PrintResult(r.term.FormatTable(nil, rows) + "\n" + r.term.StyleBold(summary))
	return nil
}

func (r *repl) createMemoryFile(ctx context.Context, _ string) error {
	return r.session.CreateMemoryFile(ctx)
}
