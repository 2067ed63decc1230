package hosttest

import (
	"encoding/json"
	"reflect"
)

// Fill sets v and all of its exported fields to values that are not zero, except that pointers stay nil. With it, a
// test can follow every field of a type without naming any.
func Fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte("{}"))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				Fill(value)
			}
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		Fill(v.Index(0))
	case v.Kind() == reflect.String:
		v.SetString("filled")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.Kind() != reflect.Pointer:
		panic("Fill cannot set a " + v.Type().String())
	}
}
