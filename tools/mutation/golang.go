package mutation

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"

	"miniclaude/tools/syntax"
)

func (l *mutantList) addGoMutants() {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", l.file.Source, parser.SkipObjectResolution)
	if err != nil {
		return
	}
	getSpan := func(node ast.Node) syntax.Span {
		return syntax.Span{Start: int(node.Pos() - file.FileStart), End: int(node.End() - file.FileStart)}
	}
	getOperatorSpan := func(position token.Pos, operator token.Token) syntax.Span {
		return getSpan(&ast.Ident{NamePos: position, Name: operator.String()})
	}
	ast.PreorderStack(file, nil, func(node ast.Node, ancestors []ast.Node) bool {
		if len(ancestors) == 0 {
			return true
		}
		if !l.overlapsRange(getSpan(node)) {
			return false
		}
		if isRemovableGoStatement(node, ancestors[len(ancestors)-1]) {
			l.addMutant(KindStatement, getSpan(node), "")
		}
		switch node := node.(type) {
		case *ast.TypeSpec, *ast.ArrayType, *ast.FuncType:
			return false
		case *ast.BinaryExpr:
			if node.Op != token.ADD || !hasGoStringOperand(node) {
				l.addOperatorMutants(getOperatorSpan(node.OpPos, node.Op))
			}
		case *ast.AssignStmt:
			if !hasGoStringOperand(node.Rhs[0]) {
				l.addOperatorMutants(getOperatorSpan(node.TokPos, node.Tok))
			}
		case *ast.IncDecStmt:
			l.addOperatorMutants(getOperatorSpan(node.TokPos, node.Tok))
		case *ast.UnaryExpr:
			if node.Op == token.NOT {
				l.addMutant(KindOperator, getOperatorSpan(node.OpPos, node.Op), "")
			}
		case *ast.IfStmt:
			l.addMutant(KindCondition, getSpan(node.Cond), "!("+l.file.GetText(getSpan(node.Cond))+")")
		case *ast.BasicLit, *ast.Ident:
			l.addConstantMutants(getSpan(node))
		case *ast.ReturnStmt:
			if resultTypes := listGoResultTypes(ancestors); len(resultTypes) == len(node.Results) {
				for index, result := range node.Results {
					l.addGoReturnMutant(getSpan(result), resultTypes[index])
				}
			}
		}
		return true
	})
}

// addGoReturnMutant keeps the original expression in the mutant, since an unused variable or import does not compile.
func (l *mutantList) addGoReturnMutant(span syntax.Span, resultType ast.Expr) {
	text, typeName := l.file.GetText(span), types.ExprString(resultType)
	if !l.addTypedReturnMutant(span, typeName) && text != "nil" && text != `""` && text != typeName+"{}" {
		l.addMutant(KindReturn, span, "func("+typeName+") (_ "+typeName+") { return }("+text+")")
	}
}

func isRemovableGoStatement(node, parent ast.Node) bool {
	switch parent.(type) {
	case *ast.BlockStmt, *ast.CaseClause:
		switch node := node.(type) {
		case *ast.ExprStmt, *ast.IncDecStmt, *ast.DeferStmt, *ast.BranchStmt:
			return true
		case *ast.AssignStmt:
			return node.Tok != token.DEFINE
		}
	}
	return false
}

func hasGoStringOperand(expression ast.Expr) bool {
	switch expression := expression.(type) {
	case *ast.BasicLit:
		return expression.Kind == token.STRING
	case *ast.BinaryExpr:
		return hasGoStringOperand(expression.X) || hasGoStringOperand(expression.Y)
	}
	return false
}

// listGoResultTypes returns one type for each result of the innermost function in ancestors.
func listGoResultTypes(ancestors []ast.Node) (resultTypes []ast.Expr) {
	for _, ancestor := range slices.Backward(ancestors) {
		var results *ast.FieldList
		switch function := ancestor.(type) {
		case *ast.FuncDecl:
			results = function.Type.Results
		case *ast.FuncLit:
			results = function.Type.Results
		default:
			continue
		}
		if results != nil {
			for _, field := range results.List {
				resultTypes = append(resultTypes, slices.Repeat([]ast.Expr{field.Type}, max(len(field.Names), 1))...)
			}
		}
		break
	}
	return resultTypes
}
