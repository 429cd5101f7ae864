package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

const (
	startupTimeout   = time.Minute // npx and uvx may download the server first
	maxReceivedBytes = 8 << 20     // bytes received from the start of one request to the next
	maxToolCount     = 1000
	shutdownTimeout  = 500 * time.Millisecond

	// The last version with a handshake. Later versions start with a request that older servers may never respond to.
	protocolVersion = "2025-11-25"
)

var errOutputLimit = fmt.Errorf("output was more than %d MB", maxReceivedBytes>>20)

// connection is a running server process and its client session.
type connection struct {
	cmd           *exec.Cmd
	stdin         io.WriteCloser
	stdout        io.ReadCloser
	stderr        subprocess.OutputBuffer
	receivedBytes atomic.Int64
	session       *sdk.ClientSession
}

// Read reads the server's stdout. It returns errOutputLimit after maxReceivedBytes.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.stdout.Read(p)
	if c.receivedBytes.Add(int64(n)) > maxReceivedBytes {
		return 0, errOutputLimit
	}
	return n, err
}

// Close kills the server and closes its pipes, which unblocks pending reads and writes.
func (c *connection) Close() error {
	subprocess.KillProcessGroup(c.cmd)
	return errors.Join(c.stdin.Close(), c.stdout.Close())
}

// startProcess starts the server, performs the handshake and fetches its tool list.
func (s *server) startProcess(ctx context.Context) error {
	argv := s.argv
	if argv == nil {
		argv = subprocess.BuildShellArgv(s.command)
	}
	c := &connection{cmd: exec.Command(argv[0], argv[1:]...)}
	c.cmd.Dir, c.cmd.Env, c.cmd.Stderr = s.repo.Root, append(gitops.GetSubprocessEnv(), s.env...), &c.stderr
	var err error
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	if c.stdout, err = c.cmd.StdoutPipe(); err != nil {
		return err
	}
	if err := subprocess.StartIsolated(c.cmd); err != nil {
		return fmt.Errorf("the MCP server %s did not start: %w", s.name, err)
	}
	s.connection = c
	return s.runRequest(ctx, min(startupTimeout, s.workspace.GetCommandTimeout()), func(ctx context.Context) error {
		client := sdk.NewClient(&sdk.Implementation{Name: "mini-claude", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
		transport := &sdk.IOTransport{Reader: c, Writer: c.stdin}
		if c.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: protocolVersion}); err != nil {
			return err
		}
		return s.fetchToolList(ctx)
	})
}

func (s *server) fetchToolList(ctx context.Context) error {
	fetched := toolList{Time: time.Now()}
	for tool, err := range s.connection.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(fetched.Tools) == maxToolCount {
			return fmt.Errorf("the tool list has more than %d tools", maxToolCount)
		}
		schema, err := json.Marshal(tool.InputSchema)
		if err != nil || schema[0] != '{' {
			schema = json.RawMessage(`{"type":"object"}`)
		}
		fetched.Tools = append(fetched.Tools, toolDefinition{tool.Name, tool.Description, schema})
	}
	s.toolList = fetched
	if encoded, err := json.Marshal(fetched); err == nil {
		_ = s.repo.WriteCache(s.getCacheKey(), encoded) // a cache miss only makes the server start earlier
	}
	return nil
}

// runRequest calls send with timeout. On failure it stops the server, so that the
// server cannot continue to modify files; the next tool call restarts it.
func (s *server) runRequest(ctx context.Context, timeout time.Duration, send func(context.Context) error) error {
	c := s.connection
	c.receivedBytes.Store(0)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.Close() })() // a blocked pipe write ignores context cancellation
	err := send(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case c.receivedBytes.Load() > maxReceivedBytes:
		err = errOutputLimit
	case errors.Is(err, io.EOF) || errors.Is(err, sdk.ErrConnectionClosed):
		err = errors.New("the connection was closed")
	}
	s.stopProcess()
	if stderr := strings.TrimSpace(c.stderr.String()); stderr != "" {
		err = fmt.Errorf("%w; stderr: %s", err, textedit.TruncateMiddle(stderr, 400))
	}
	return fmt.Errorf("the MCP server %s failed: %w", s.name, err)
}

// stopProcess closes the server's stdin to request shutdown, and kills its process group after shutdownTimeout.
func (s *server) stopProcess() {
	c := s.connection
	if c == nil {
		return
	}
	s.connection = nil
	c.stdin.Close()
	defer time.AfterFunc(shutdownTimeout, func() { subprocess.KillProcessGroup(c.cmd) }).Stop()
	_ = c.cmd.Wait() // the exit status is irrelevant
	c.Close()
}

func (s *server) callTool(ctx context.Context, tool string, arguments json.RawMessage) tools.Result {
	var result tools.Result
	var err error
	if s.connection == nil {
		err = s.startProcess(ctx)
	}
	if err == nil {
		err = s.runRequest(ctx, s.workspace.GetCommandTimeout(), func(ctx context.Context) error {
			response, err := s.connection.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
			var rpcError *jsonrpc.Error
			if errors.As(err, &rpcError) && (rpcError.Code == jsonrpc.CodeInvalidParams || rpcError.Code == jsonrpc.CodeInternalError) {
				result = tools.Result{Text: rpcError.Message, Failed: true} // only this call failed; the server is healthy
				return nil
			}
			if err == nil {
				result = tools.Result{Text: cmp.Or(extractResultText(response), "[done, no output]"), Failed: response.IsError}
			}
			return err
		})
	}
	if err != nil {
		return tools.Result{Text: err.Error() + "; go on without it, or tell the user", Failed: true}
	}
	return result
}

func extractResultText(response *sdk.CallToolResult) string {
	var parts []string
	for _, content := range response.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, content.Text)
		case *sdk.ResourceLink:
			parts = append(parts, content.URI)
		case *sdk.EmbeddedResource:
			if content.Resource != nil {
				parts = append(parts, cmp.Or(content.Resource.Text, content.Resource.URI))
			}
		default:
			parts = append(parts, "[content that is not text was left out]")
		}
	}
	if len(parts) == 0 && response.StructuredContent != nil {
		structured, _ := json.Marshal(response.StructuredContent) // decoded from JSON, so encoding cannot fail
		return string(structured)
	}
	return strings.Join(parts, "\n")
}
