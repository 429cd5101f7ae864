package tools

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
)

type browserArguments struct{ URL string }

func planBrowserOpen(_ context.Context, arguments browserArguments) (Action, error) {
	parsed, err := url.Parse(strings.TrimSpace(arguments.URL))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return Action{}, errors.New("only a full http or https URL can be opened, such as https://example.com/page")
	}
	address := strings.ReplaceAll(parsed.String(), " ", "%20")
	fallbackResult := Result{Text: "no browser here, so the user was shown the address: " + address}
	browserArgv := findBrowserCommand()
	if browserArgv == nil {
		return Action{Target: address, Run: func(context.Context) Result { return fallbackResult }}, nil
	}
	return Action{
		Target:          address,
		ApprovalRequest: &ApprovalRequest{Title: "Open this in your browser?", Detail: address},
		Run: func(context.Context) Result {
			cmd := exec.Command(browserArgv[0], append(browserArgv[1:], address)...)
			cmd.Env = gitops.GetSubprocessEnv()
			if err := subprocess.StartInBackground(cmd); err != nil {
				return fallbackResult
			}
			return Result{Text: "opened " + address + " for the user; you cannot see the page"}
		},
	}, nil
}

// findBrowserCommand returns the argv prefix that opens a URL, or nil if there is no display.
func findBrowserCommand() []string {
	switch {
	case runtime.GOOS == "windows":
		return []string{"rundll32", "url.dll,FileProtocolHandler"}
	case runtime.GOOS == "darwin" && os.Getenv("SSH_CONNECTION") == "":
		return []string{"open"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return []string{"xdg-open"}
	}
	return nil
}
