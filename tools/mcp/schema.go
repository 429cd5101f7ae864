package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Limits on reference expansion, which can otherwise grow exponentially.
const maxReferenceDepth, maxReferenceCount = 8, 200

// jsonObject is a decoded JSON object of a schema.
type jsonObject = map[string]any

// inlineReferences returns schema with each $ref replaced by its target: llama-server rejects
// an unresolved reference, and Ollama drops it. A recursive reference, or one past the limits,
// keeps only its target's type; an external or dangling one accepts any value.
func inlineReferences(schema json.RawMessage) json.RawMessage {
	var root jsonObject
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber()
	if !bytes.Contains(schema, []byte(`"$ref"`)) || decoder.Decode(&root) != nil {
		return schema
	}
	inliner := schemaInliner{root: root}
	inlined, _ := json.Marshal(inliner.expandSchema(root, []string{"#"})) // decoded JSON always encodes
	return inlined
}

type schemaInliner struct {
	root           jsonObject
	referenceCount int
}

// expandSchema expands a schema or a list of schemas. activeReferences are those being expanded.
func (s *schemaInliner) expandSchema(value any, activeReferences []string) any {
	if list, isList := value.([]any); isList {
		expanded := make([]any, len(list))
		for i, item := range list {
			expanded[i] = s.expandSchema(item, activeReferences)
		}
		return expanded
	}
	schema, isObject := value.(jsonObject)
	if !isObject {
		return value
	}
	expanded := jsonObject{}
	if reference, hasReference := schema["$ref"].(string); hasReference {
		expanded = s.expandReference(reference, activeReferences)
	}
	for _, keyword := range slices.Sorted(maps.Keys(schema)) { // sorted, so that the limits apply deterministically
		switch keyword {
		case "$ref", "$defs", "definitions":
		case "const", "enum", "default", "examples": // data, not schemas
			expanded[keyword] = schema[keyword]
		case "properties", "patternProperties":
			properties, _ := schema[keyword].(jsonObject)
			expandedProperties := jsonObject{}
			for _, name := range slices.Sorted(maps.Keys(properties)) {
				expandedProperties[name] = s.expandSchema(properties[name], activeReferences)
			}
			expanded[keyword] = expandedProperties
		default:
			expanded[keyword] = s.expandSchema(schema[keyword], activeReferences)
		}
	}
	return expanded
}

func (s *schemaInliner) expandReference(reference string, activeReferences []string) jsonObject {
	target := s.resolvePointer(reference)
	if s.referenceCount++; slices.Contains(activeReferences, reference) || len(activeReferences) > maxReferenceDepth || s.referenceCount > maxReferenceCount {
		if targetType, hasType := target["type"]; hasType {
			return jsonObject{"type": targetType}
		}
		return jsonObject{}
	}
	expanded, _ := s.expandSchema(target, append(slices.Clip(activeReferences), reference)).(jsonObject)
	return expanded
}

// resolvePointer returns the object that a "#/a/b" reference denotes, or nil.
func (s *schemaInliner) resolvePointer(reference string) jsonObject {
	pointer, _ := url.PathUnescape(reference) // "" on error
	tokens := strings.Split(pointer, "/")
	if tokens[0] != "#" {
		return nil
	}
	var value any = s.root
	for _, token := range tokens[1:] {
		list, _ := value.([]any)
		object, _ := value.(jsonObject)
		if index, err := strconv.Atoi(token); err == nil && index >= 0 && index < len(list) {
			value = list[index]
		} else {
			value = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(token)]
		}
	}
	target, _ := value.(jsonObject)
	return target
}
