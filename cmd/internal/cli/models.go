package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
)

func newModelCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:        "models",
		Usage:       "list the server's models, and how well each calls tools",
		Description: "A model that has not been used yet is untested; --probe loads and tests each one.",
		Flags:       append(e.newModelFlags(), &cli.BoolFlag{Name: "probe", Usage: "test the untested models now", DisableDefaultText: true}),
		Action:      e.listModels,
	}, {
		Name:   "doctor",
		Usage:  "check git, the server, the model, the sandbox and the hook",
		Flags:  e.newModelFlags(),
		Action: e.runDoctor,
	}}
}

func (e *env) listModels(c *cli.Context) error {
	if c.Args().Present() {
		return app.NewUsageError("models takes no arguments; to send a task to the model, put it in quotes")
	}
	server, err := e.ConnectServer(c.Context)
	if err != nil {
		return err
	}
	models, err := server.ListModels(c.Context)
	if err != nil {
		return err
	}
	if len(models) == 0 {
		return &llm.Error{Cause: llm.CauseModelNotFound, Message: server.String() + " has no model; " + app.FormatModelSetupHelp(server.Kind)}
	}
	var rows [][]string
	for _, info := range models {
		support := agent.LookupToolCallSupport(server, info)
		if support == agent.SupportUntested && c.Bool("probe") && !info.IsCloud {
			e.SetModelName(info.Name)
			model, err := e.OpenModel(c.Context, e.term.CanPrompt())
			if err != nil {
				return err
			}
			if support, err = e.ProbeToolCallSupport(c.Context, model); err != nil {
				return err
			}
		}
		row := []string{info.Name, info.ParameterSize, info.Quantisation, cmp.Or(string(support), "untested"), ""}
		if info.IsCloud {
			row[3] = "refused: runs in the cloud"
		} else if info.IsLoaded {
			row[4] = "loaded"
		}
		rows = append(rows, row)
	}
	e.term.PrintNotice(server.String())
	e.term.PrintResult(e.term.FormatTable([]string{"MODEL", "SIZE", "QUANTISATION", "TOOL CALLING", ""}, rows))
	return nil
}
