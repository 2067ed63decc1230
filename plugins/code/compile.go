package code

import (
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/evanw/esbuild/pkg/api"

	"github.com/frockhost/frockhost/plugins/internal/engine"
)

const (
	fileName = "script"
	// startFunction names a hidden global. When a script consists of a function, this global calls that function.
	startFunction = "__start"
)

// compile wraps code in an async function, and returns a program that evaluates to the promise of the script's
// result. Line numbers stay as they are in code.
func compile(code string) (*goja.Program, error) {
	code, err := adapt(code)
	if err != nil {
		return nil, err
	}
	source := "(async () => {" + code + "\n})()"
	// goja's parser is far quicker than esbuild, so it is tried first. It would misread the TypeScript f<T>(x) as
	// two comparisons, so code that may hold such a call goes straight to esbuild.
	if !strings.Contains(code, "<") || !strings.Contains(code, ">(") {
		if program, err := build(fileName, source); err == nil {
			return program, nil
		}
	}
	lowered, err := lower(source)
	if err != nil {
		return nil, err
	}
	return build("<lowered>", lowered)
}

// lower turns TypeScript, and syntax that goja lacks, into JavaScript that goja can run, with a source map.
func lower(source string) (string, error) {
	out := api.Transform(source, api.TransformOptions{
		Loader:         api.LoaderTS,
		Target:         api.ES2022,
		Supported:      map[string]bool{"async-generator": false},
		Sourcefile:     fileName,
		Sourcemap:      api.SourceMapInline,
		SourcesContent: api.SourcesContentExclude,
		LegalComments:  api.LegalCommentsNone,
		LogLevel:       api.LogLevelSilent,
	})
	if len(out.Errors) == 0 {
		return string(out.Code), nil
	}
	first := out.Errors[0]
	if first.Location == nil {
		return "", syntaxError(first.Text, 0)
	}
	if first.Location.Line > strings.Count(source, "\n") { // The error is in the line that compile added after the code.
		first.Text = "the code ends too soon, or its brackets do not match"
	}
	return "", syntaxError(first.Text, first.Location.Line)
}

func syntaxError(message string, line int) error {
	return &engine.Error{Name: "SyntaxError", Message: message, File: fileName, Line: line}
}

func build(name, source string) (*goja.Program, error) {
	tree, err := engine.Parse(name, source)
	if err != nil {
		return nil, err
	}
	body := wrapperBody(tree)
	if body == nil {
		return nil, syntaxError("the code closes a bracket that it did not open", 0)
	}
	returnLast(body, source)
	if strings.Contains(source, "throw") {
		engine.MarkThrows(tree)
	}
	return engine.CompileTree(tree)
}

// wrapperBody finds the block that compile puts around the code. esbuild's helpers come before it.
func wrapperBody(tree *ast.Program) *ast.BlockStatement {
	if last, ok := tree.Body[len(tree.Body)-1].(*ast.ExpressionStatement); ok {
		if call, ok := last.Expression.(*ast.CallExpression); ok {
			if arrow, ok := call.Callee.(*ast.ArrowFunctionLiteral); ok {
				body, _ := arrow.Body.(*ast.BlockStatement)
				return body
			}
		}
	}
	return nil
}

// returnLast makes a script that does not end in `return` return the value of its last expression. If the
// script consists of a function, it returns the result of calling that function.
func returnLast(body *ast.BlockStatement, source string) {
	n := len(body.List)
	for n > 0 && isEmpty(body.List[n-1]) {
		n--
	}
	if n == 0 {
		return
	}
	var value ast.Expression
	switch last := body.List[n-1].(type) {
	case *ast.FunctionDeclaration:
		// A function that follows other statements is more likely an unused helper, unless it is named main.
		name := last.Function.Name
		if n == 1 || name.Name == "main" && !calls(source, "main") {
			value = engine.Call(startFunction, &ast.Identifier{Name: name.Name, Idx: name.Idx})
		}
	case *ast.ExpressionStatement:
		value = valueOf(last.Expression)
		if value != nil {
			body.List = body.List[:n-1]
		}
	}
	if value != nil {
		body.List = append(body.List, &ast.ReturnStatement{Return: value.Idx0(), Argument: value})
	}
}

// valueOf returns the expression to return for a script's last expression. It returns nil if that expression is
// there only for its effect, as an assignment or a timer is.
func valueOf(last ast.Expression) ast.Expression {
	switch last := last.(type) {
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
		return engine.Call(startFunction, last)
	case *ast.AssignExpression:
		return nil
	case *ast.CallExpression:
		if callee, ok := last.Callee.(*ast.Identifier); ok && (callee.Name == "setTimeout" || callee.Name == "setInterval") {
			return nil
		}
	}
	return last
}

func isEmpty(s ast.Statement) bool {
	_, empty := s.(*ast.EmptyStatement)
	return empty
}
