package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/tools"
)

// ToolCallSupport classifies a model's ability to make native tool calls.
type ToolCallSupport string

// The support levels. A model with SupportWeak uses the constrained protocol.
const (
	SupportUntested ToolCallSupport = ""
	SupportNative   ToolCallSupport = "native"
	SupportWeak     ToolCallSupport = "weak"
)

// minNativeBillions is the parameter count, in billions, below which a model cannot
// complete a task with native calls, even if it can make a single one.
const minNativeBillions = 4

// LookupToolCallSupport returns the stored support level, or else the one that the model's size implies. It sends no request.
func LookupToolCallSupport(server *llm.Server, model llm.ModelInfo) ToolCallSupport {
	stored, _ := os.ReadFile(getProbeCachePath(server, model))
	if support := ToolCallSupport(stored); support == SupportNative || support == SupportWeak {
		return support
	}
	billions, err := strconv.ParseFloat(strings.TrimSuffix(model.ParameterSize, "B"), 64)
	if err == nil && billions < minNativeBillions || strings.HasSuffix(model.ParameterSize, "M") {
		return SupportWeak
	}
	return SupportUntested
}

// StoreToolCallSupport records support for this revision of model on its server, in the user's cache directory.
func StoreToolCallSupport(model *llm.Model, support ToolCallSupport) error {
	file := getProbeCachePath(model.Server, model.ModelInfo)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(support), 0o600)
}

func getProbeCachePath(server *llm.Server, model llm.ModelInfo) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	key := sha256.Sum256([]byte(server.GetURL() + "\x00" + model.Name + "\x00" + model.Revision))
	return filepath.Join(dir, "miniclaude", fmt.Sprintf("probe-%x", key[:12]))
}

// ProbeToolCallSupport requests one tool call and caches, per model and server, whether it was correct and in the requested format.
func ProbeToolCallSupport(ctx context.Context, model *llm.Model) (ToolCallSupport, error) {
	const expectedPath = "docs/plan.txt"
	tool := llm.Tool{Name: "read_file", Description: "Read a file.", Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)}
	reply, err := model.StreamChat(ctx, llm.Request{
		Messages:  []llm.Message{llm.NewUserMessage("Read the file " + expectedPath + " with the tool.")},
		Tools:     []llm.Tool{tool},
		MaxTokens: 100,
	})
	if err != nil && !llm.HasCause(err, llm.CauseToolsUnsupported) && !llm.HasCause(err, llm.CauseMalformedToolCall) {
		return SupportUntested, err
	}
	support := SupportWeak
	calls := protocol.ParseToolCalls(reply, []tools.Tool{{Name: tool.Name, Schema: tool.Schema}}).Calls
	if (len(reply.Calls) > 0 || reply.ExpectsTextCalls) && len(calls) > 0 && calls[0].Err == nil && strings.Contains(string(calls[0].Arguments), expectedPath) {
		support = SupportNative
	}
	_ = StoreToolCallSupport(model, support) // on failure the probe only runs again
	return support, nil
}
