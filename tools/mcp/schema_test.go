package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestToolSchemaHasNoReferences(t *testing.T) {
	for schema, expected := range map[string]string{
		`{"$defs":{"a/b":{"type":"integer","maximum":9007199254740993}},"properties":{"default":{"$ref":"#/$defs/a~1b","description":"d"}}}`: `{"properties":{"default":{"description":"d","maximum":9007199254740993,"type":"integer"}}}`,
		`{"definitions":{"N":{"type":"object","properties":{"next":{"$ref":"#/definitions/N"}}}},"$ref":"#/definitions/N"}`:                  `{"properties":{"next":{"type":"object"}},"type":"object"}`,
		`{"properties":{"a":{"anyOf":[{"type":"string"}]},"b":{"items":{"$ref":"#/properties/a/anyOf/0"}}}}`:                                 `{"properties":{"a":{"anyOf":[{"type":"string"}]},"b":{"items":{"type":"string"}}}}`,
		`{"properties":{"a":{"$ref":"other.json#/a"},"b":{"$ref":"#/missing"},"definitions":{"const":{"$ref":"data"}}}}`:                     `{"properties":{"a":{},"b":{},"definitions":{"const":{"$ref":"data"}}}}`,
	} {
		if actual := (&server{name: "s"}).buildTool(toolDefinition{Schema: json.RawMessage(schema)}).Schema; string(actual) != expected {
			t.Errorf("schema = %s, expected %s", actual, expected)
		}
	}
}

func TestReferenceExpansionIsBounded(t *testing.T) {
	var definitions []string
	for i := range 30 {
		reference := fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1)
		definitions = append(definitions, fmt.Sprintf(`"%d":{"anyOf":[%s]}`, i, strings.Repeat(reference+",", 9)+reference))
	}
	inlined := inlineReferences(json.RawMessage(`{"$ref":"#/$defs/0","$defs":{` + strings.Join(definitions, ",") + "}}"))
	if len(inlined) > 10000 || strings.Contains(string(inlined), "$ref") {
		t.Errorf("schema of %d bytes: %.200s", len(inlined), inlined)
	}
}

func FuzzInlineReferences(f *testing.F) {
	f.Add(`{"$defs":{"a":{"items":[{"$ref":"#"}]}},"properties":{"b":{"$ref":"#/$defs/a/items/0"}}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		if inlined := inlineReferences(json.RawMessage(schema)); json.Valid([]byte(schema)) && !json.Valid(inlined) {
			t.Errorf("invalid JSON: %s", inlined)
		}
	})
}
