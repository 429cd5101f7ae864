//go:build unix

package tools

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestCommandOutputIsRenderedLikeTerminal(t *testing.T) {
	f := newWorkspaceFixture(t, nil)
	for command, expected := range map[string]string{
		`echo start; seq 90000 | sed 's/.*/sent &/' | tr '\n' '\r'; printf '\ndone\n'`: "start\nsent 90000\ndone",
		`printf 'abcdef\rxy\n'`:                "xycdef",
		`printf 'abcdef\r\033[Kxy\n'`:          "xy",
		`printf 'a\r\nb\r\n'`:                  "a\nb",
		`printf '\033[31mred\033[0m 1\b2'`:     "red 2",
		`printf '\377\376a\0\r\0\n\0b\0'`:      "a\nb",
		`printf '10%%\r'; sleep 0.05; echo 99`: "99%",
	} {
		assertEqual(t, f.requireSuccess("run_command", "command", command), expected)
	}
}

func TestCommandOutputIsStreamedBeforeExit(t *testing.T) {
	f := newWorkspaceFixture(t, nil)
	var lines string
	ctx := WithCommandOptions(t.Context(), CommandOptions{Env: []string{"WORD=ready"}, OnOutput: func(chunk OutputChunk) {
		if lines += chunk.Lines; chunk.PartialLine == "ready" {
			f.writeFile("seen", "")
		}
	}})
	result := f.PlanCommand(`printf 'first\n%s' $WORD; until test -e seen; do sleep 0.01; done; printf '\rfinished'`).Run(ctx)
	assertEqual(t, lines, "first\nfinished\n")
	assertEqual(t, result.Text, "first\nfinished")
}

func TestSandboxHintRequiresDenialMessage(t *testing.T) {
	f := newSandboxedFixture(t, nil)
	for message, expected := range map[string]bool{
		"ModuleNotFoundError: No module named yamll": false,
		"FileNotFoundError: [Errno 2] No such file":  false,
		"ERROR: Could not resolve ./missing.js":      false,
		"ERESOLVE unable to resolve dependency tree": false,
		"connections.txt: Permission denied":         false,
		"Error: getaddrinfo ENOTFOUND a.invalid":     true,
		"Could not resolve host: a.invalid":          true,
		"touch: x: Read-only file system":            true,
	} {
		result := f.runCall("run_command", "command", "echo '"+message+"'; exit 1")
		if (result.UnsandboxedRetry != nil) != expected || strings.Contains(result.Text, "no network") != expected {
			t.Errorf("result %q, expected sandbox hint = %v", result.Text, expected)
		}
	}
}

func FuzzRenderTerminalLine(f *testing.F) {
	f.Add("abc\r\x1b[Kd\b\x1b[2K\xff")
	f.Fuzz(func(t *testing.T, line string) {
		if rendered := renderTerminalLine(line); !utf8.ValidString(rendered) || strings.ContainsAny(rendered, "\r\b") {
			t.Errorf("renderTerminalLine(%q) = %q", line, rendered)
		}
	})
}
