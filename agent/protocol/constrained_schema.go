package protocol

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"miniclaude/tools"
)

// Names of the response schemas that correspond to no tool.
const (
	answerSchemaName           = "answer"
	deleteDefinitionSchemaName = "delete_definition"
	replaceTextSchemaName      = "replace_text"
)

// responseSchema describes one permitted type of reply.
type responseSchema struct {
	name, description string
	properties        string // the schema's properties, as JSON members
	required          []string
}

// formatStringProperty returns a string property, restricted to values unless there are none.
func formatStringProperty(name string, values ...string) string {
	if len(values) == 0 {
		return quoteJSON(name) + `:{"type":"string"}`
	}
	enum, _ := json.Marshal(values)
	return quoteJSON(name) + `:{"enum":` + string(enum) + "}"
}

// listResponseSchemas returns every schema of the mode, enabled or not, with the argument values that suit intent.
func (c *constrainedProtocol) listResponseSchemas(intent Intent) (schemas []responseSchema) {
	pathProperty := formatStringProperty("path")
	for _, tool := range c.state.AllowedTools {
		var schema struct {
			Properties json.RawMessage
			Required   []string
		}
		_ = json.Unmarshal(tool.Schema, &schema) // a schema without properties takes no arguments
		properties := strings.TrimSpace(cmp.Or(string(schema.Properties), "{}"))
		entry := responseSchema{tool.Name, tool.Description, strings.TrimSpace(properties[1 : len(properties)-1]), schema.Required}
		switch tool.Name {
		case "write_file":
			entry = responseSchema{tool.Name, "Create a new file. You give its code afterwards.", pathProperty, []string{"path"}}
		case "edit_file":
			entry = responseSchema{tool.Name, "Change a file that you have seen. You give the code afterwards.", formatStringProperty("path", c.listEditableFiles(intent)...), []string{"path"}}
		case "delete_file":
			entry.description, entry.properties = "Delete a file.", pathProperty
			if intent == IntentChange {
				entry.properties = formatStringProperty("path", c.state.NamedFiles...)
			}
		case "read_file":
			entry.description = "Read a file. Optional: \"symbol\", or \"offset\" as the first line."
		case "search": // a small model fills the other arguments with arbitrary values
			entry.properties = formatStringProperty("pattern")
		case "rename_symbol":
			names := slices.DeleteFunc(c.listTaskIdentifiers(), func(name string) bool { return slices.Contains(c.renamedSymbols, name) })
			entry.properties = pathProperty + "," + formatStringProperty("name", names...) + "," + formatStringProperty("new_name")
		}
		schemas = append(schemas, entry)
	}
	if c.state.CanChangeFiles {
		schemas = append(schemas,
			responseSchema{deleteDefinitionSchemaName, "Delete a function or type.", pathProperty + "," + formatStringProperty("symbol"), []string{"path", "symbol"}},
			responseSchema{replaceTextSchemaName, "Replace text copied from a file.", formatStringProperty("path", c.listRejectedFiles()...) + "," +
				formatStringProperty("old_text") + "," + formatStringProperty("new_text"), []string{"path", "old_text", "new_text"}})
	}
	text := formatStringProperty("text")
	if intent.RequiresChange() && c.state.StepCount > 0 { // the diff already shows the change, and a small model can describe it for minutes
		text = `"text":{"type":"string","maxLength":600}`
	}
	return append(schemas, responseSchema{answerSchemaName, "Finish, with your reply to the user.", text, []string{"text"}})
}

// buildSystemPrompt describes every schema. It does not depend on the intent or the progress, which keeps the prompt cache valid.
func (c *constrainedProtocol) buildSystemPrompt() string {
	prompt := c.state.SystemPrompt + "\n\nReply with one JSON object for each step:"
	for _, schema := range c.listResponseSchemas(IntentUnstated) {
		prompt += "\n" + `{"tool":` + quoteJSON(schema.name)
		for _, key := range schema.required {
			prompt += "," + quoteJSON(key) + ":..."
		}
		prompt += "} " + schema.description
	}
	if c.state.CanChangeFiles {
		prompt += "\nYour first reply to a task begins with {\"intent\":..., \"tool\":... " + intentDefinitions
	}
	return prompt + "\nWhen you are asked for code, reply with a Markdown code block instead."
}

// buildSchema returns the schema of the next reply. Until the model has stated an intent, each branch
// begins with the intents that enable it, so the stated intent restricts the tool in the same reply.
func (c *constrainedProtocol) buildSchema() json.RawMessage {
	intents := []Intent{c.state.Intent}
	isIntentRequired := c.state.Intent == IntentUnstated && c.state.CanChangeFiles
	if isIntentRequired {
		intents = allIntents
	}
	type branch struct {
		responseSchema
		intents []Intent
	}
	var branches []branch
	for _, intent := range intents {
		for _, schema := range c.listResponseSchemas(intent) {
			if !c.isSchemaEnabled(schema.name, intent) {
				continue
			}
			index := slices.IndexFunc(branches, func(b branch) bool { return b.name == schema.name && b.properties == schema.properties })
			if index < 0 {
				index, branches = len(branches), append(branches, branch{responseSchema: schema})
			}
			branches[index].intents = append(branches[index].intents, intent)
		}
	}
	var alternatives []string
	for _, b := range branches {
		properties, required := []string{`"tool":{"const":` + quoteJSON(b.name) + "}", b.properties}, append([]string{"tool"}, b.required...)
		if isIntentRequired {
			properties, required = slices.Insert(properties, 0, formatIntentProperty(b.intents)), slices.Insert(required, 0, "intent")
		}
		alternatives = append(alternatives, formatObjectSchema(properties, required))
	}
	return json.RawMessage(`{"anyOf":[` + strings.Join(alternatives, ",") + "]}")
}

// maxTaskBytes limits the part of a task that is scanned for names; a long task ends in piped input.
const maxTaskBytes = 2000

func (c *constrainedProtocol) listTaskSymbols() []string {
	return tools.ListSymbolCandidates(strings.ToValidUTF8(c.state.Task[:min(len(c.state.Task), maxTaskBytes)], ""))
}

// listTaskIdentifiers returns the task's symbols, both qualified and unqualified, without file names.
func (c *constrainedProtocol) listTaskIdentifiers() (names []string) {
	for _, symbol := range c.listTaskSymbols() {
		if symbol != "" && !c.isNamedFileSuffix(symbol) {
			names = append(names, symbol, symbol[strings.LastIndexAny(symbol, ".:#")+1:])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// isFileName reports whether word ends in a short lower-case extension.
func isFileName(word string) bool {
	extension := strings.TrimPrefix(path.Ext(word), ".")
	return extension != "" && len(extension) <= 4 && strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz") == ""
}
