package refactor

import (
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// ListDroppedDefinitions returns the outermost definitions of before whose name after no longer defines.
// It omits local definitions, and one whose body is still there under another name.
func ListDroppedDefinitions(path, before, after string) (dropped []*syntax.Definition) {
	beforeFile := syntax.Parse(path, before)
	defer beforeFile.Close()
	afterFile := beforeFile.Reparse(after)
	defer afterFile.Close()
	if afterFile.FindErrorNotIn(beforeFile) != nil {
		// Error recovery loses definitions, so only the absence of a name is certain.
		return listOutermost(beforeFile, func(d *syntax.Definition) bool { return !strings.Contains(after, d.Name) })
	}
	getKey := func(d *syntax.Definition) string {
		if scope := d.GetScope(); scope != nil {
			return scope.Name + "." + d.Name
		}
		return d.Receiver + "." + d.Name
	}
	oldKeys, newKeys, addedNames, addedBodies := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for definition := range beforeFile.Root.IterateDefinitions() {
		oldKeys[getKey(definition)] = true
	}
	for definition := range afterFile.Root.IterateDefinitions() {
		if newKeys[getKey(definition)] = true; !oldKeys[getKey(definition)] {
			addedNames[definition.Name], addedBodies[getTextAfterName(afterFile, definition)] = true, true
		}
	}
	return listOutermost(beforeFile, func(d *syntax.Definition) bool {
		return !newKeys[getKey(d)] && !addedNames[d.Name] && !addedBodies[getTextAfterName(beforeFile, d)]
	})
}

func getTextAfterName(file *syntax.File, d *syntax.Definition) string {
	return removeSpaces(file.Source[max(d.NameSpan.End, d.Start):d.End])
}

// listOutermost returns the definitions outside functions that match, without their members.
func listOutermost(file *syntax.File, isMatch func(*syntax.Definition) bool) (matches []*syntax.Definition) {
	skippedEnd := 0
	for definition := range file.Root.IterateDefinitions() {
		if definition.Start < skippedEnd {
			continue
		}
		if definition.Name != "_" && isMatch(definition) {
			matches, skippedEnd = append(matches, definition), definition.End
		} else if !definition.IsContainer {
			skippedEnd = definition.End
		}
	}
	return matches
}

// FindRedefinition returns a function that before defines once and after defines twice, or nil. It ignores
// what may legitimately repeat: decorated functions, Go's init, and C, which has conditional compilation.
func FindRedefinition(path, before, after string) *syntax.Definition {
	afterFile := syntax.Parse(path, after)
	defer afterFile.Close()
	var repeatedKeys []string
	for key, functions := range groupFunctions(afterFile) {
		if len(functions) > 1 {
			repeatedKeys = append(repeatedKeys, key)
		}
	}
	if repeatedKeys == nil || afterFile.Language == "C" {
		return nil
	}
	beforeFile := afterFile.Reparse(before)
	defer beforeFile.Close()
	oldFunctions := groupFunctions(beforeFile)
	for _, key := range slices.Sorted(slices.Values(repeatedKeys)) {
		if len(oldFunctions[key]) == 1 {
			return oldFunctions[key][0]
		}
	}
	return nil
}

// groupFunctions groups the undecorated functions of a file by scope, name and variant.
func groupFunctions(file *syntax.File) map[string][]*syntax.Definition {
	groups := map[string][]*syntax.Definition{}
	for d := range file.Root.IterateDefinitions() {
		isGoInit := file.Language == "Go" && d.Name == "init" && d.Receiver == ""
		if d.Kind == syntax.KindFunction && d.HasBody() && len(d.Decorators) == 0 && d.Name != "_" && !isGoInit && d.Parent.IsContainer && len(d.Parent.Decorators) == 0 {
			key := d.Parent.Variant + " " + d.GetQualifiedName() + " " + d.Variant
			if d.Parent.Kind != syntax.KindFile {
				key += " " + d.Parent.GetSignature() // Rust's impl blocks for different type arguments
			}
			groups[key] = append(groups[key], d)
		}
	}
	return groups
}
