package tools

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestOnlyModelClientCanDial checks every package of this module in the binaries, for each GOOS.
func TestOnlyModelClientCanDial(t *testing.T) {
	const sdk = "github.com/modelcontextprotocol/go-sdk/"
	// Identifiers that open connections without package net, and the MCP SDK's network transports.
	forbidden := []string{"Connect", "ConnectEx", "Sendto", "Sendmsg", "SendmsgN", "SYS_CONNECT", "StreamableClientTransport", "SSEClientTransport"}
	checked := map[string]bool{}
	for _, goos := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f",
			`{{.ImportPath}}|{{join .Imports " "}}|{{range .GoFiles}}{{$.Dir}}/{{.}};{{end}}`, "miniclaude/cmd/git-mc...")
		list.Env = append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=1")
		output, err := list.Output()
		if err != nil {
			t.Fatal(goos, err)
		}
		networked := map[string]bool{"net": true}
		for line := range strings.Lines(string(output)) { // each package comes after its imports
			fields := strings.Split(strings.TrimSpace(line), "|")
			name, isInModule := fields[0], strings.HasPrefix(fields[0], "miniclaude/")
			for _, imported := range strings.Fields(fields[1]) {
				switch {
				case !networked[imported]:
				case name == "golang.org/x/sys/windows": // like syscall, its calls are checked by name
				case !isInModule:
					networked[name] = true
				case name == "miniclaude/agent/llm", name == "miniclaude/tools/mcp" && strings.HasPrefix(imported, sdk):
					checked[name] = true
				default:
					t.Errorf("on %s, %s imports %s, which can dial", goos, name, imported)
				}
			}
			for source := range strings.SplitSeq(fields[2], ";") {
				if !isInModule || source == "" || checked[source] {
					continue
				}
				checked[source] = true
				parsed, err := parser.ParseFile(token.NewFileSet(), source, nil, parser.SkipObjectResolution)
				if err != nil {
					t.Fatal(err)
				}
				for node := range ast.Preorder(parsed) {
					if selector, ok := node.(*ast.SelectorExpr); ok && slices.Contains(forbidden, selector.Sel.Name) {
						if qualifier, ok := selector.X.(*ast.Ident); ok && slices.Contains([]string{"syscall", "unix", "windows", "sdk", "mcp"}, qualifier.Name) {
							t.Errorf("%s uses %s.%s", source, qualifier.Name, selector.Sel.Name)
						}
					}
				}
			}
		}
	}
	if !checked["miniclaude/agent/llm"] {
		t.Error("miniclaude/agent/llm was not detected as importing a network package")
	}
}
