package sdks_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
)

const arguments = `{"a":1,"b":"café au lait"}`

// script returns a model whose replies have every kind of part and every kind of end, the last of which is a failure.
func script() model.Provider {
	return fakeapi.Script(
		fakeapi.Reply{Thinking: "Let me add those up.", Text: "I will add them.", Calls: []model.Call{{Name: "add", Arguments: arguments}}},
		fakeapi.Reply{Text: "The sum is", Stop: model.StopMaxTokens},
		fakeapi.Reply{Stop: model.StopRefusal},
		fakeapi.Reply{Text: "The sum", Err: &fakeapi.Error{Type: "api_error", Message: "broken"}},
	)
}

// A field is what both SDKs record of a JSON member as they parse it. Raw is empty if the member was absent.
type field interface {
	Valid() bool
	Raw() string
}

// faults returns what an SDK found wrong in a value that it parsed: members that it does not know or cannot read, and
// required ones that are absent. It follows each union to the variant that the SDK chooses.
func faults(path string, v reflect.Value) (found []string) {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct {
		for i := range v.Len() {
			found = append(found, faults(fmt.Sprintf("%s[%d]", path, i), v.Index(i))...)
		}
	}
	if v.Kind() != reflect.Struct || !v.FieldByName("JSON").IsValid() {
		return found
	}
	if choose := v.MethodByName("AsAny"); choose.IsValid() {
		variant := choose.Call(nil)[0]
		if variant.IsNil() {
			return []string{path + " is of an unknown type"}
		}
		return faults(path, variant.Elem())
	}
	if extra := v.FieldByName("JSON").FieldByName("ExtraFields"); extra.IsValid() {
		for _, name := range extra.MapKeys() {
			found = append(found, fmt.Sprintf("%s.%s is unknown", path, name))
		}
	}
	for f, value := range v.Fields() {
		if record := v.FieldByName("JSON").FieldByName(f.Name); record.IsValid() {
			found = append(found, fieldFaults(path+"."+f.Name, f.Tag, record.Interface().(field), value)...)
		}
	}
	return found
}

func fieldFaults(path string, tag reflect.StructTag, record field, value reflect.Value) []string {
	constant := tag.Get("default")
	switch {
	case record.Raw() == "" && (tag.Get("api") == "required" || constant != ""):
		return []string{path + " is missing"}
	case record.Raw() == "", record.Raw() == "null":
		return nil
	case !record.Valid(), constant != "" && value.String() != constant:
		return []string{path + " is invalid"}
	}
	return faults(path, value)
}

// A stream is either SDK's stream of events.
type stream[Event any] interface {
	Next() bool
	Current() Event
	Err() error
	Close() error
}

// read returns a stream's events and its error. It fails the test if the SDK finds fault with an event.
func read[Event any](t *testing.T, s stream[Event]) (events []Event, err error) {
	t.Helper()
	defer s.Close()
	for s.Next() {
		events = append(events, s.Current())
		for _, fault := range faults(fmt.Sprint("event ", len(events)), reflect.ValueOf(s.Current())) {
			t.Error(fault)
		}
	}
	return events, s.Err()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}
