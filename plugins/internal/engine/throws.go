package engine

import (
	"reflect"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/unistring"
)

const throwMarker = "__throw"

// A throw is a thrown value with the stack at which it was thrown. The engine has to record the stack, because
// a rejected promise keeps only the value, and only a value that is an Error carries its own stack.
type throw struct {
	value goja.Value
	site  []goja.StackFrame
}

func (t throw) is(value goja.Value) bool { return t.value != nil && t.value.SameAs(value) }

func (e *Engine) noteThrow(value goja.Value) goja.Value {
	e.lastThrow = throw{value, e.callSite()}
	return value
}

// MarkThrows makes each throw statement in tree record its stack, so that a failure has a line number even if
// an async function throws a value that is not an Error.
func MarkThrows(tree *ast.Program) { markThrows(reflect.ValueOf(tree.Body)) }

// markThrows uses reflection because goja has no walker for its trees.
func markThrows(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		markThrows(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			markThrows(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			// A DeclarationList repeats nodes, and following it would take exponential time.
			if field.IsExported() && field.Name != "DeclarationList" {
				markThrows(value)
			}
		}
		if v.Type() == reflect.TypeFor[ast.ThrowStatement]() {
			s := v.Addr().Interface().(*ast.ThrowStatement)
			s.Argument = Call(throwMarker, s.Argument)
		}
	}
}

// Call returns the syntax node that calls a global function. The node has its argument's position in the source.
func Call(function string, argument ast.Expression) ast.Expression {
	return &ast.CallExpression{
		Callee:           &ast.Identifier{Name: unistring.String(function), Idx: argument.Idx0()},
		LeftParenthesis:  argument.Idx0(),
		ArgumentList:     []ast.Expression{argument},
		RightParenthesis: argument.Idx1(),
	}
}
