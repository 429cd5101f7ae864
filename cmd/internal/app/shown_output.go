package app

import (
	"slices"
	"strings"
	"time"

	"miniclaude/agent"
	"miniclaude/agent/protocol"
	"miniclaude/agent/repomap"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
	"miniclaude/gitops/session"
	"miniclaude/tools/textedit"
)

// maxShownOutputCount is the number of most recent command outputs that a turn receives.
const maxShownOutputCount = 5

// QueueShownOutput queues the output of command, which the user has read, for the next turn of this process.
func (e *Environment) QueueShownOutput(command, output string) {
	e.queueShownEvent(newShownEvent(command, output))
}

func (e *Environment) queueShownEvent(shown event.Event) {
	queue := append(*e.shownEvents, shown)
	*e.shownEvents = queue[max(0, len(queue)-maxShownOutputCount):]
}

func newShownEvent(command, output string) event.Event {
	text := "The user ran `" + textedit.TruncateMiddle(command, 200) + "` and saw:\n" + strings.TrimSpace(output)
	return event.Event{Kind: event.KindShown, Time: time.Now(), Text: secrets.MaskText(text)}
}

// QueueShellOutput is QueueShownOutput for the raw terminal output of a shell command that returned runErr.
func (s *Session) QueueShellOutput(command, rawOutput string, runErr error) {
	result, status := s.workspace.BuildUserCommandResult(command, rawOutput), "exit status 0"
	if runErr != nil {
		status = runErr.Error()
	}
	shown := newShownEvent(command, strings.TrimSpace(result.Text)+"\n["+status+"]")
	shown.Private, shown.Failed = result.IsPrivate, runErr != nil
	s.queueShownEvent(shown)
}

// QueueCheckOutput is QueueShownOutput for the result of RunCheck.
func (s *Session) QueueCheckOutput(checkEvent event.Event) {
	command, output, _ := strings.Cut(checkEvent.Text, "\n")
	status := "passed"
	if checkEvent.Failed {
		status = "failed"
	}
	shown := newShownEvent(command, output+"\n[the check "+status+"]")
	shown.Private, shown.Failed = checkEvent.Private, checkEvent.Failed
	s.queueShownEvent(shown)
}

// limitShownEvents returns copies of events that together use at most a quarter of the context.
func (s *Session) limitShownEvents(events []event.Event) []event.Event {
	limited, remainingBytes := slices.Clone(events), s.model.ContextSize*3/4 // 3 bytes per token
	for i := range limited {
		maxBytes := min(s.workspace.GetMaxResultBytes(), remainingBytes/(len(limited)-i))
		limited[i].Text = textedit.TruncateMiddle(repomap.ShortenLog(limited[i].Text, maxBytes*9/10), maxBytes)
		remainingBytes -= len(limited[i].Text)
	}
	return limited
}

// addShownOutput moves the queued output and the findings that prompt needs into turn and history, and tells turnAgent which code they refer to.
func (s *Session) addShownOutput(turn *session.Turn, turnAgent *agent.Agent, history *protocol.History, prompt string) (err error) {
	if turnAgent.TaskDetails, err = s.selectFindings(prompt, history); err != nil || len(*s.shownEvents) == 0 {
		return err
	}
	events := s.limitShownEvents(*s.shownEvents)
	if err := turn.RecordShownEvents(events); err != nil {
		return err
	}
	*s.shownEvents = nil
	for _, shown := range events {
		history.AddEvent(shown)
		s.frontend.EmitEvent(shown)
	}
	if last := events[len(events)-1]; last.Failed && !last.Private {
		turnAgent.FailureLog = last.Text
	}
	return nil
}
