package engine

import (
	"reflect"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/unistring"
)

const throwMarker = "__throw"

// A throw is a value and where it was thrown. Only an Error knows that itself, and a promise keeps
// nothing but the value.
type throw struct {
	value goja.Value
	site  []goja.StackFrame
}

func (t throw) is(value goja.Value) bool { return t.value != nil && t.value.SameAs(value) }

func (e *Engine) noteThrow(value goja.Value) goja.Value {
	e.lastThrow = throw{value, e.callSite()}
	return value
}

// MarkThrows edits tree so that an error has a line even if what an async function throws is no Error.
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

// Call returns the node for a call of a global function, placed where its argument is.
func Call(function string, argument ast.Expression) ast.Expression {
	return &ast.CallExpression{
		Callee:           &ast.Identifier{Name: unistring.String(function), Idx: argument.Idx0()},
		LeftParenthesis:  argument.Idx0(),
		ArgumentList:     []ast.Expression{argument},
		RightParenthesis: argument.Idx1(),
	}
}
