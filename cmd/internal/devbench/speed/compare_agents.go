//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	prompt    = "Write some notes on how an order's price is worked out."
	stepCount = 5
)

// agent is a command line that takes the prompt as its last argument.
type agent struct {
	name string
	argv []string
}

// agentStatistics contains the measurements of one agent on one repository.
type agentStatistics struct {
	firstRequestLatencies, stepLatencies []time.Duration
	peakKiB                              int
	request                              request
	timedOut                             bool
}

// compareAgents interleaves the agents' runs, so that load spikes affect them equally.
func (b benchmark) compareAgents(agents []agent) error {
	var rows [][]string
	for _, input := range []workload{{name: "small", generate: newProjectGenerator(200)}, {name: "50k-files", generate: newProjectGenerator(50_000)}} {
		directory, err := b.ensureRepository(input)
		if err != nil {
			return err
		}
		statistics := make([]agentStatistics, len(agents))
		// Round 0 warms the agents' caches. Round 1 samples memory, which would disturb a timed run.
		for round := range b.runCount + 2 {
			log.Printf("%s: round %d of %d", input.name, round+1, b.runCount+2)
			for i, a := range agents {
				if statistics[i].timedOut {
					continue
				}
				if err := b.runAgent(directory, a, round, &statistics[i]); err != nil {
					return fmt.Errorf("%s on %s: %w", a.name, input.name, err)
				}
			}
		}
		for i, agentStats := range statistics {
			row := []string{input.name, agents[i].name, fmt.Sprintf("a run takes over %s", b.timeout), "-", "-", "-", "-"}
			if !agentStats.timedOut {
				fixed, rest := agentStats.request.splitPromptText()
				row = append(row[:2], formatMedianMilliseconds(agentStats.firstRequestLatencies), b.countTokens(fixed+rest), b.countTokens(fixed), strconv.Itoa(agentStats.peakKiB/1024), formatMedianMilliseconds(agentStats.stepLatencies))
			}
			rows = append(rows, row)
		}
	}
	printTable([]string{"repository", "agent", "first request, ms", "its tokens", "of those fixed", "peak MiB", "step, ms"}, rows)
	return nil
}

func (b benchmark) runAgent(directory string, a agent, round int, agentStats *agentStatistics) error {
	if err := resetRepository(directory); err != nil {
		return err
	}
	var poll func(pid int)
	var committed time.Time
	switch {
	case round == 1:
		poll = func(pid int) { agentStats.peakKiB = max(agentStats.peakKiB, sumResidentKiB(strconv.Itoa(pid), "")) }
	case a.name == "aider":
		poll = newChangePoller(filepath.Join(directory, ".git", "refs", "heads", "main"), &committed)
	}
	b.server.setScript(newWriteNotesScript())
	t := b.measureCommand(directory, poll, append(slices.Clone(a.argv), prompt)...)
	if agentStats.timedOut = t.timedOut; t.timedOut {
		return nil
	} else if t.err != nil {
		return t.err
	}
	exchanges := b.server.getExchanges()
	durations := getToolCallLatencies(exchanges)
	if !committed.IsZero() { // Aider makes no tool calls: its only step lasts from the reply to the commit
		durations = append(durations, committed.Sub(exchanges[0].responseTime))
	}
	if written, _ := filepath.Glob(filepath.Join(directory, "note-*.txt")); len(written) == 0 || len(written) < len(durations) {
		return fmt.Errorf("the agent wrote %d files in %d requests; see %s/last-output", len(written), len(exchanges), b.workDirectory)
	}
	if round > 1 {
		agentStats.firstRequestLatencies, agentStats.stepLatencies = append(agentStats.firstRequestLatencies, exchanges[0].requestTime.Sub(t.startTime)), append(agentStats.stepLatencies, durations...)
		agentStats.request = exchanges[0].request
	}
	return nil
}

// newChangePoller returns a poll function that sets changedAt when the content of file first changes.
func newChangePoller(file string, changedAt *time.Time) func(int) {
	before, _ := os.ReadFile(file)
	return func(int) {
		if current, _ := os.ReadFile(file); changedAt.IsZero() && string(current) != string(before) {
			*changedAt = time.Now()
		}
	}
}

// newWriteNotesScript returns a script that creates files with whichever write tool the agent declares.
func newWriteNotesScript() func(request) reply {
	written := 0
	return func(r request) reply {
		name, content := fmt.Sprintf("note-%d.txt", written), fmt.Sprintf("note %d", written)
		if fixed, _ := r.splitPromptText(); written == 0 && len(r.Tools) == 0 && strings.Contains(fixed, "file listing") {
			written = stepCount
			return reply{text: name + "\n```\n" + content + "\n```\n"} // Aider's whole-file format
		}
		if call, found := r.buildWriteCall(name, content); found && written < stepCount {
			written++
			return call
		}
		return reply{text: "Done."}
	}
}

func (r request) buildWriteCall(name, content string) (call reply, found bool) {
	type function struct {
		Name       string
		Parameters struct{ Properties map[string]json.RawMessage }
	}
	for _, raw := range r.Tools {
		var tool struct {
			function
			Function *function
		}
		_ = json.Unmarshal(raw, &tool) // a tool with a different structure does not match
		if tool.Function != nil {
			tool.function = *tool.Function
		}
		properties := tool.Parameters.Properties
		for _, key := range []string{"path", "filePath", "file_path"} {
			if properties[key] != nil && properties["content"] != nil {
				return reply{tool: tool.Name, arguments: map[string]string{key: name, "content": content + "\n"}}, true
			}
		}
		if tool.Name == "exec_command" { // Codex writes through its shell
			call, found = reply{tool: tool.Name, arguments: map[string]string{"cmd": "echo " + content + " > " + name}}, true
		}
	}
	return call, found
}

// splitPromptText returns the system text with the tool schemas, and the remaining prompt text.
func (r request) splitPromptText() (fixed, rest string) {
	fixed = r.Instructions
	for _, tool := range r.Tools {
		fixed += string(tool)
	}
	for _, m := range slices.Concat(r.Messages, r.Input) {
		var text string
		var parts []struct{ Text string }
		_, _ = json.Unmarshal(m.Content, &text), json.Unmarshal(m.Content, &parts) // Content is a string or a list of parts
		for _, part := range parts {
			text += part.Text
		}
		if m.Role == "system" || m.Role == "developer" {
			fixed += text + "\n"
		} else {
			rest += text + "\n"
		}
	}
	return fixed, rest
}

// countTokens counts o200k tokens with the tiktoken package and vocabulary installed with Aider.
func (b benchmark) countTokens(text string) string {
	const script = `import glob, os, sys, tiktoken
os.environ["TIKTOKEN_CACHE_DIR"] = glob.glob(sys.prefix + "/lib/*/site-packages/litellm/litellm_core_utils/tokenizers")[0]
print(len(tiktoken.get_encoding("o200k_base").encode_ordinary(sys.stdin.read())), end="")`
	tokens, err := runCommand("", text, filepath.Join(b.peersDirectory, "aider", "bin", "python"), "-c", script)
	if err != nil {
		return fmt.Sprintf("%d bytes", len(text))
	}
	return tokens
}
