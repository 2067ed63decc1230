//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/internal/wire"
)

// TestReleasedWire shows that the wire protocol has only grown since each release. Users' locks still pin
// plugins that were built with those releases.
func TestReleasedWire(t *testing.T) {
	now := slices.Concat(wireFacts(wireDescriptors()), wireNames(t))
	for _, folder := range releases(t) {
		var descriptors descriptorpb.FileDescriptorSet
		if err := proto.Unmarshal([]byte(readFile(t, filepath.Join(folder, "wire.binpb"))), &descriptors); err != nil {
			t.Fatal(err)
		}
		facts := wireFacts(&descriptors)
		names := strings.Split(strings.TrimSpace(readFile(t, filepath.Join(folder, "wire.txt"))), "\n")
		if !slices.Contains(facts, "field frockhost.v1.Frame.id = 2: LABEL_OPTIONAL TYPE_UINT64") || !slices.Contains(names, "method tool") {
			t.Fatalf("%s does not describe the protocol:\n%q\n%q", folder, facts, names)
		}
		for _, fact := range slices.Concat(facts, names) {
			if !slices.Contains(now, fact) {
				t.Errorf("the protocol has lost what it had in %s: %s", filepath.Base(folder), fact)
			}
		}
	}
}

func recordWire(t *testing.T, folder string) {
	descriptors, err := proto.MarshalOptions{Deterministic: true}.Marshal(wireDescriptors())
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(folder, "wire.binpb"), string(descriptors))
	writeFile(t, filepath.Join(folder, "wire.txt"), strings.Join(wireNames(t), "\n")+"\n")
}

func wireDescriptors() *descriptorpb.FileDescriptorSet {
	var set descriptorpb.FileDescriptorSet
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if file.Package() == "frockhost.v1" {
			set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
		}
	}
	slices.SortFunc(set.File, func(a, b *descriptorpb.FileDescriptorProto) int { return strings.Compare(a.GetName(), b.GetName()) })
	return &set
}

// wireFacts returns a line for each message, field, enum value and gRPC method, whichever file holds it.
func wireFacts(set *descriptorpb.FileDescriptorSet) (facts []string) {
	add := func(format string, args ...any) {
		facts = append(facts, strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
	var declare func(string, []*descriptorpb.DescriptorProto, []*descriptorpb.EnumDescriptorProto)
	declare = func(scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
		for _, e := range enums {
			for _, v := range e.GetValue() {
				add("enum %s.%s: %s = %d", scope, e.GetName(), v.GetName(), v.GetNumber())
			}
		}
		for _, m := range messages {
			name := scope + "." + m.GetName()
			add("message %s", name)
			for _, f := range m.GetField() {
				var oneof string // Protobuf puts each optional field in a oneof of its own.
				if f.OneofIndex != nil {
					oneof = "in " + m.GetOneofDecl()[f.GetOneofIndex()].GetName()
				}
				add("field %s.%s = %d: %s %s%s %s", name, f.GetName(), f.GetNumber(), f.GetLabel(), f.GetType(), f.GetTypeName(), oneof)
			}
			declare(name, m.GetNestedType(), m.GetEnumType())
		}
	}
	for _, file := range set.GetFile() {
		declare(file.GetPackage(), file.GetMessageType(), file.GetEnumType())
		for _, s := range file.GetService() {
			for _, m := range s.GetMethod() {
				add("rpc %s.%s/%s: %s (stream: %t) returns %s (stream: %t)", file.GetPackage(), s.GetName(), m.GetName(),
					m.GetInputType(), m.GetClientStreaming(), m.GetOutputType(), m.GetServerStreaming())
			}
		}
	}
	return facts
}

var wireConstant = regexp.MustCompile(`(?m)^(?:const |\t)(Method|Code)\w+ +(?:Code +)?= "([^"]+)"`)

// wireNames returns the parts of the protocol that protobuf descriptors do not hold: the handshake, and the
// method names and error codes in frames. Those are Go constants, so they are read from the source.
func wireNames(t *testing.T) []string {
	names := []string{fmt.Sprintf("handshake %d %s=%s", version.Protocol, wire.CookieKey, wire.CookieValue)}
	dir := filepath.Join(repository, "internal", "wire")
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			for _, m := range wireConstant.FindAllStringSubmatch(readFile(t, filepath.Join(dir, name)), -1) {
				names = append(names, strings.ToLower(m[1])+" "+m[2])
			}
		}
	}
	slices.Sort(names)
	return names
}
