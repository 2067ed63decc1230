package fakeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/frockhost/frockhost/host/model"
)

// An Error is a failure as an API reports it. It is sent as an event if the reply has already begun.
type Error struct {
	// Status is 400 and Type is invalid_request_error, unless they are set.
	Status int
	Type   string
	// Code and Param are sent only by OpenAI's APIs.
	Code, Param string
	Message     string
	Header      http.Header
}

func (e *Error) Error() string { return e.Message }

func invalid(format string, args ...any) *Error { return &Error{Message: fmt.Sprintf(format, args...)} }

// at adds the parameter and the code by which OpenAI's APIs explain an error.
func (e *Error) at(param, code string) *Error {
	e.Param, e.Code = param, code
	return e
}

// asError returns the API's error for a failure of the model.
func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*model.Error](err); ok && e.Kind == model.Transient {
		return &Error{Status: http.StatusInternalServerError, Type: "api_error", Message: e.Message}
	}
	return &Error{Message: err.Error()}
}

// An object is a JSON object that a fake sends.
type object map[string]any

// orNull returns a value that is encoded as null if s is empty.
func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (e *Error) body(api API) object {
	detail := object{"type": cmp.Or(e.Type, "invalid_request_error"), "message": e.Message}
	if api == Anthropic {
		return object{"type": "error", "error": detail}
	}
	detail["code"], detail["param"] = orNull(e.Code), orNull(e.Param)
	return object{"error": detail}
}

func (e *Error) send(w http.ResponseWriter, api API) {
	w.Header().Set("Content-Type", "application/json")
	Response{Status: cmp.Or(e.Status, http.StatusBadRequest), Header: e.Header, Body: string(marshal(e.body(api)))}.send(w)
}

func marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // A fake encodes only its own values, and JSON that it has parsed.
	}
	return data
}
