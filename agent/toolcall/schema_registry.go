package toolcall

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"miniclaude/lazyregexp"
)

// Registry contains the tools that a reply may call.
type Registry []toolSchema

type toolSchema struct {
	name       string
	parameters []parameterSchema
	required   []string
}

type parameterSchema struct{ name, jsonType string }

// RegisterSchema adds a tool with the given name and JSON schema.
func (t *Registry) RegisterSchema(name string, schema json.RawMessage) {
	parsedSchema, _ := parseArgumentString(string(schema))
	added := toolSchema{name: name}
	properties, _ := parsedSchema.getField("properties")
	for i, key := range properties.keys {
		kind, _ := properties.items[i].getField("type")
		added.parameters = append(added.parameters, parameterSchema{key, kind.text})
	}
	required, _ := parsedSchema.getField("required")
	for _, key := range required.items {
		added.required = append(added.required, key.text)
	}
	*t = append(*t, added)
}

// nameAliases maps tool and parameter names to the normalized names that models learned from other agents.
var nameAliases = map[string]string{
	"read_file":     "read view viewfile openfile cat fileread getfile readtextfile",
	"list_files":    "list ls listdir listdirectory glob findfiles",
	"search":        "grep rg searchfiles searchcode codesearch grepsearch searchfilecontent",
	"write_file":    "write create createfile savefile writetofile filewrite newfile createnewfile",
	"edit_file":     "edit replace strreplace replaceinfile searchreplace modifyfile fileedit",
	"delete_file":   "delete remove removefile rm",
	"move_file":     "move mv renamefile",
	"rename_symbol": "symbolrename renamefunction renamevariable renameidentifier",
	"run_command":   "run shell bash sh exec execute executecommand terminal runshellcommand runterminalcmd execcommand command",

	"path":        "file filepath filename targetfile dir directory folder dirpath",
	"content":     "contents text filetext filecontent body code data",
	"old_text":    "old oldstring oldstr search find oldcontent",
	"new_text":    "new newstring newstr replace replacement newcontent",
	"replace_all": "all global allowmultiple",
	"symbol":      "name symbolname function functionname method class definition",
	"name":        "symbol symbolname oldname old from",
	"new_name":    "new newsymbol to",
	"command":     "cmd script commandline",
	"pattern":     "query regex text term",
	"glob":        "pattern include filepattern",
	"offset":      "start startline linestart",
	"limit":       "lines maxlines count",
	"from":        "source src oldpath path sourcepath",
	"to":          "destination dest dst newpath target destinationpath",
}

// behaviorChangingKeys change the effect of a call, so they are an error, not ignored, if the tool has no such parameter.
var behaviorChangingKeys = []string{"append", "mode", "replaceall", "cwd", "workdir", "dryrun", "insertline"}

func normalizeName(name string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name))
}

// findByName returns the item that matches name exactly, else after normalization, else through nameAliases.
func findByName[T any](items []T, name string, getName func(T) string) *T {
	normalized := normalizeName(name)
	for _, isMatch := range []func(string) bool{
		func(candidate string) bool { return candidate == name },
		func(candidate string) bool { return normalizeName(candidate) == normalized },
		func(candidate string) bool {
			return slices.Contains(strings.Fields(nameAliases[candidate]), normalized)
		},
	} {
		if i := slices.IndexFunc(items, func(item T) bool { return isMatch(getName(item)) }); i >= 0 {
			return &items[i]
		}
	}
	return nil
}

func (t Registry) findTool(name string) *toolSchema {
	for _, namespace := range []string{"functions.", "default_api.", "tools.", "tool."} {
		name = strings.TrimPrefix(name, namespace)
	}
	return findByName(t, name, func(t toolSchema) string { return t.name })
}

// findQualifiedTool is findTool for a name that may have any namespace prefix. Aliases do not apply
// after an unknown namespace, since it may denote another program's tool.
func (t Registry) findQualifiedTool(name string) *toolSchema {
	if tool := t.findTool(name); tool != nil {
		return tool
	}
	for i, tool := range t {
		if namespace, hasSuffix := strings.CutSuffix(name, tool.name); hasSuffix && (strings.TrimRight(namespace, ".:/") != namespace || strings.HasSuffix(namespace, "__")) {
			return &t[i]
		}
	}
	return nil
}

func (t *toolSchema) findParameter(key string) *parameterSchema {
	return findByName(t.parameters, key, func(p parameterSchema) string { return p.name })
}

// normalizeArguments converts arguments to the tool's parameter names and types.
func (t *toolSchema) normalizeArguments(arguments jsonValue) (jsonValue, error) {
	if arguments.kind != kindObject {
		return jsonValue{}, errMalformed
	}
	if inner, isWrapped := arguments.getField(argumentKeys...); isWrapped && inner.kind == kindObject && t.findParameter(arguments.keys[0]) == nil && len(arguments.keys) <= 2 {
		arguments = inner
	}
	if len(t.parameters) == 0 {
		return arguments, nil
	}
	normalized := jsonValue{kind: kindObject}
	for i, key := range arguments.keys {
		item, parameter := arguments.items[i], t.findParameter(key)
		if key == "" && i < len(t.parameters) {
			parameter = &t.parameters[i]
		}
		switch {
		case item.kind == kindScalar && item.text == "null":
		case parameter != nil:
			item = coerceArgument(item, *parameter)
			if existing, isDuplicate := normalized.getField(parameter.name); !isDuplicate {
				normalized.appendField(parameter.name, item)
			} else if existing.encodeJSON() != item.encodeJSON() {
				return jsonValue{}, fmt.Errorf("it gives two different values for %s", parameter.name)
			}
		case slices.Contains(behaviorChangingKeys, normalizeName(key)) && !slices.Contains([]string{"", "false", ".", "w", "overwrite"}, item.text):
			return jsonValue{}, fmt.Errorf("%s has no argument %s", t.name, key)
		}
	}
	for _, key := range t.required {
		if !slices.Contains(normalized.keys, key) {
			return jsonValue{}, fmt.Errorf("the argument %s is missing; %s needs %s", key, t.name, strings.Join(t.required, ", "))
		}
	}
	return normalized, nil
}

var shellSafeWordPattern = lazyregexp.Compile(`^[\w./=:@%+,-]+$`)

func coerceArgument(item jsonValue, parameter parameterSchema) jsonValue {
	switch {
	case parameter.jsonType == "string" && item.kind == kindArray && parameter.name == "command":
		var words []string
		for _, word := range item.items {
			if !shellSafeWordPattern().MatchString(word.text) {
				word.text = "'" + strings.ReplaceAll(word.text, "'", `'\''`) + "'"
			}
			words = append(words, word.text)
		}
		return jsonValue{kind: kindString, text: strings.Join(words, " ")}
	case parameter.jsonType == "string" && item.kind != kindString:
		return jsonValue{kind: kindString, text: item.encodeJSON()}
	case parameter.jsonType == "string" || parameter.jsonType == "":
		return item
	case parameter.jsonType == "integer":
		if number, err := strconv.ParseFloat(strings.TrimSpace(item.text), 64); err == nil && number == float64(int32(number)) {
			return jsonValue{kind: kindScalar, text: strconv.Itoa(int(number))}
		}
	case item.kind == kindString:
		c := scanner{remaining: item.text}
		if inner, err := c.parseValue('}'); err == nil && strings.TrimSpace(c.remaining) == "" {
			return inner
		}
	}
	return item
}
