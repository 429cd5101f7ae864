package refactor

import (
	"go/types"
	"maps"
	"slices"
	"strings"
)

// addRelatedMethods makes targets of the methods that must keep the name of method: those of the interfaces
// that its type implements, and of their other implementations. It rejects a method that a dependency requires.
func (g *goRenamer) addRelatedMethods(method *types.Func) error {
	if containsWord(goDynamicMethods, g.Name) {
		return g.newExternalUseError("is a method that the standard library looks for at run time")
	}
	if method.Exported() { // any package may convert its type to an interface
		for importPath := range g.directories {
			_, _ = g.defaultBuild.Import(importPath) // it never fails
		}
		if len(g.missingImports) > 0 {
			return g.newExternalUseError("may implement an interface of " + slices.Min(g.missingImports) + ", whose source is not installed")
		}
	}
	// Each build has its own copy of a type, so the methods are compared by name and signature text.
	methods := map[types.Type]*types.Func{}
	addType := func(candidate types.Type) {
		if found, isMethod := lookupGoMember(candidate, method.Pkg(), g.Name).(*types.Func); isMethod {
			methods[candidate] = found
		}
	}
	for _, checked := range g.ownPackages {
		for _, typeName := range listTypeNames(checked) {
			addType(typeName.Type())
		}
	}
	for _, typeAndValue := range g.info.Types { // local and anonymous types
		if typeAndValue.IsType() {
			addType(typeAndValue.Type)
		}
	}
	for targetCount := 0; targetCount < len(g.isTarget); {
		targetCount = len(g.isTarget)
		for abstract, abstractMethod := range methods {
			for concrete, concreteMethod := range methods {
				if !types.IsInterface(abstract) {
					break
				}
				if g.isTarget[g.getSymbol(abstractMethod)] != g.isTarget[g.getSymbol(concreteMethod)] && hasMethodsOf(concrete, abstract) {
					g.isTarget[g.getSymbol(abstractMethod)], g.isTarget[g.getSymbol(concreteMethod)] = true, true
				}
			}
		}
	}
	maps.DeleteFunc(methods, func(_ types.Type, found *types.Func) bool { return !g.isTarget[g.getSymbol(found)] })
	return g.checkExternalMethods(methods)
}

// checkExternalMethods returns an error if one of methods is promoted from a dependency, or its type implements an interface of one.
func (g *goRenamer) checkExternalMethods(methods map[types.Type]*types.Func) error {
	for _, method := range methods {
		if _, isOwn := g.Sources[g.getLocation(method.Pos()).path]; !isOwn {
			return g.newExternalUseError("shares an interface with " + method.FullName())
		}
	}
	for _, importPath := range slices.Sorted(maps.Keys(g.packages)) {
		for _, typeName := range listTypeNames(g.packages[importPath]) {
			if !typeName.Exported() || !types.IsInterface(typeName.Type()) || containsWord(importPath, "internal") || lookupGoMember(typeName.Type(), nil, g.Name) == nil {
				continue
			}
			for concrete := range methods {
				if hasMethodsOf(concrete, typeName.Type()) {
					return g.newExternalUseError("implements " + importPath + "." + typeName.Name())
				}
			}
		}
	}
	return nil
}

func listTypeNames(checked *types.Package) (typeNames []*types.TypeName) {
	for _, name := range checked.Scope().Names() {
		if typeName, isType := checked.Scope().Lookup(name).(*types.TypeName); isType {
			typeNames = append(typeNames, typeName)
		}
	}
	return typeNames
}

func lookupGoMember(owner types.Type, from *types.Package, name string) types.Object {
	member, _, _ := types.LookupFieldOrMethod(owner, true, from, name)
	return member
}

// hasMethodsOf reports whether concrete has every method of the interface abstract. For generic types, only the names must match.
func hasMethodsOf(concrete, abstract types.Type) bool {
	isGeneric := strings.HasSuffix(concrete.String(), "]") || strings.HasSuffix(abstract.String(), "]")
	methodSet, _ := abstract.Underlying().(*types.Interface)
	for required := range methodSet.Methods() {
		found, isMethod := lookupGoMember(concrete, required.Pkg(), required.Name()).(*types.Func)
		if !isMethod || !isGeneric && formatSignature(found) != formatSignature(required) {
			return false
		}
	}
	return true
}

var builtinAliases = strings.NewReplacer("interface{}", "any", "uint8", "byte", "int32", "rune")

// formatSignature returns the parameter and result types of method, without their names.
func formatSignature(method *types.Func) string {
	var text strings.Builder
	for _, tuple := range []*types.Tuple{method.Signature().Params(), method.Signature().Results()} {
		for variable := range tuple.Variables() {
			if _, isFunction := variable.Type().(*types.Signature); isFunction {
				text.WriteString("func,") // its text has parameter names
			} else {
				text.WriteString(types.Unalias(variable.Type()).String() + ",")
			}
		}
		text.WriteString(";")
	}
	return builtinAliases.Replace(text.String())
}
