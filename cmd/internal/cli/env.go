package cli

import (
	"encoding/json"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
)

// env is the state shared by all commands.
type env struct {
	*app.Environment
	term *ui.Terminal
}

// newModelFlags returns the flags of every command that uses a model.
func (e *env) newModelFlags() []cli.Flag {
	newAction := func(setValue func(string)) func(*cli.Context, string) error {
		return func(_ *cli.Context, value string) error {
			setValue(value)
			return nil
		}
	}
	return []cli.Flag{
		&cli.StringFlag{Name: "model", Usage: "use the model `NAME` (MC_MODEL, mc.model)", Action: newAction(e.SetModelName)},
		&cli.StringFlag{Name: "endpoint", Usage: "use the server at `URL` (MC_ENDPOINT, mc.endpoint)", Action: newAction(e.SetEndpoint)},
	}
}

// newJSONEncoder returns an encoder for stdout. If indent is "", each value is one line.
func (e *env) newJSONEncoder(indent string) *json.Encoder {
	encoder := json.NewEncoder(e.term.Out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder
}
