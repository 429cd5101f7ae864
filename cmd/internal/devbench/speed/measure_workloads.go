//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops/event"
)

func newToolCall(tool string, namesAndValues ...string) reply {
	r := reply{tool: tool, arguments: map[string]string{}}
	for pair := range slices.Chunk(namesAndValues, 2) {
		r.arguments[pair[0]] = pair[1]
	}
	return r
}

// standardCalls uses every tool except the browser. The first write also starts the session.
var standardCalls = []reply{
	newToolCall("read_file", "path", targetPath),
	newToolCall("list_files"),
	newToolCall("search", "pattern", "needle marks"),
	newToolCall("write_file", "path", "note-a.txt", "content", "a\n"),
	newToolCall("edit_file", "path", targetPath, "old_text", "needle marks", "new_text", "needle shows"),
	newToolCall("move_file", "from", "note-a.txt", "to", "note-b.txt"),
	newToolCall("delete_file", "path", "note-b.txt"),
	newToolCall("run_command", "command", "touch note-c.txt"),
}

// timedCommands run in this order after the turn. The git commands are baselines.
var timedCommands = []string{
	"git status", "git grep -n needle", "git blame " + targetPath,
	"mc --version", "mc models", "mc doctor", "mc status", "mc diff", "mc log", "mc sessions",
	"mc why " + targetPath + ":1", "mc why " + targetPath + ":3", // the oldest line, and the line that the agent edited
	"mc review --no-model start..HEAD", "mc audit --no-model",
	"mc undo", "mc redo", "mc undo --all --dry-run", "mc land -m Landed",
	"git reset --soft start", "mc hook run", // the hook checks the staged changes
}

// workloadResults contains one workload's durations by operation, and a label for each operation that failed or timed out.
type workloadResults struct {
	durations     map[string][]time.Duration
	failureLabels map[string]string
}

// measureWorkloads times every tool and command on each workload.
func (b benchmark) measureWorkloads(workloads []workload) error {
	header, rows := []string{"ms"}, [][]string{{"first request"}}
	for _, c := range standardCalls {
		rows = append(rows, []string{c.tool})
	}
	for _, name := range append([]string{"whole turn"}, timedCommands...) {
		rows = append(rows, []string{name})
	}
	for _, input := range workloads {
		directory, err := b.ensureRepository(input)
		if err != nil {
			return err
		}
		c := workloadResults{map[string][]time.Duration{}, map[string]string{}}
		// A slow workload gets fewer runs: its differences are visible without a median.
		for run, started := 0, time.Now(); run < min(b.runCount, 3) && time.Since(started) < 10*time.Second; run++ {
			log.Printf("%s: run %d", input.name, run+1)
			if err := resetRepository(directory); err != nil {
				return err
			}
			b.measureTurn(directory, input, c)
			for _, command := range timedCommands {
				argv := strings.Fields(command)
				if argv[0] == "mc" {
					argv[0] = b.getBinaryPath()
				}
				c.addMeasurement(command, b.measureCommand(directory, nil, argv...))
			}
		}
		header = append(header, input.name)
		for i, row := range rows {
			rows[i] = append(row, strings.TrimSpace(formatMedianMilliseconds(c.durations[row[0]])+" "+c.failureLabels[row[0]]))
		}
	}
	printTable(header, rows)
	return nil
}

func (c workloadResults) addMeasurement(name string, t measurement) {
	c.durations[name] = append(c.durations[name], t.elapsed)
	if t.timedOut {
		c.failureLabels[name] = "(stopped)"
	} else if t.err != nil {
		c.failureLabels[name] = "(failed)"
		log.Printf("%s: %v", name, t.err)
	}
}

func (b benchmark) measureTurn(directory string, input workload, c workloadResults) {
	script := slices.Concat(input.calls, standardCalls)
	b.server.setScript(func(r request) (next reply) {
		if len(script) == 0 || len(r.Tools) == 0 {
			return reply{text: "Done."}
		}
		next, script = script[0], script[1:]
		return next
	})
	b.timeout *= 3 // a turn is many operations
	t := b.measureCommand(directory, nil, b.getBinaryPath(), "--yes", "--json", "--max-steps", fmt.Sprint(len(input.calls)+50), prompt)
	c.addMeasurement("whole turn", t)
	for line := range strings.Lines(t.output) { // a rejected call returns quickly and must be marked as failed
		var entry event.Event
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Kind == event.KindToolResult && entry.Failed {
			c.failureLabels[entry.ToolCalls[0].Name] = "(failed)"
			log.Printf("%s: %s", entry.ToolCalls[0].Name, entry.Text)
		}
	}
	exchanges := b.server.getExchanges()
	b.server.setScript(func(request) reply { return reply{text: "Done."} }) // discard any unconsumed part of the script
	if len(exchanges) == 0 {
		return
	}
	c.durations["first request"] = append(c.durations["first request"], exchanges[0].requestTime.Sub(t.startTime))
	durations := getToolCallLatencies(exchanges)
	for i, elapsed := range durations[min(len(input.calls), len(durations)):] {
		c.durations[standardCalls[i].tool] = append(c.durations[standardCalls[i].tool], elapsed)
	}
}
