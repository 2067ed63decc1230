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
	// startFunction is the global that calls a script which is a function.
	startFunction = "__start"
)

// compile returns a program whose value is the promise of code's. Lines stay those of code.
func compile(code string) (*goja.Program, error) {
	code, err := adapt(code)
	if err != nil {
		return nil, err
	}
	source := "(async () => {" + code + "\n})()"
	// goja is far quicker than esbuild, but takes the TypeScript f<T>(x) for two comparisons.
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

// lower turns TypeScript, and the JavaScript that goja lacks, into what it has, with a source map.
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
	if first.Location.Line > strings.Count(source, "\n") { // in the wrapper's last line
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

// returnLast gives a script with no `return` the value of its last expression, and has it call its
// function if that is what it consists of.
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
		// After other statements it is more likely a helper that nothing uses.
		name := last.Function.Name
		if n == 1 || name.Name == "main" && !calls(source, "main") {
			value = engine.Call(startFunction, &ast.Identifier{Name: name.Name, Idx: name.Idx})
		}
	case *ast.ExpressionStatement:
		if value = valueOf(last.Expression); value != nil {
			body.List = body.List[:n-1]
		}
	}
	if value != nil {
		body.List = append(body.List, &ast.ReturnStatement{Return: value.Idx0(), Argument: value})
	}
}

// valueOf returns what a script that ends in last returns, or nil if last is there for its effect.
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
