package manifest

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/Masterminds/semver/v3"

	"github.com/frockhost/frockhost/internal/schema"
)

// Check reports whether a host of the given version can mount the package: it
// offers something, it is compatible, and its schemas are valid and safe.
// The error has a line for each problem. Warnings do not prevent a mount, and
// name the [Manifest.UnusableTools] among other things.
func (m *Manifest) Check(hostVersion string) (warnings []string, err error) {
	// Only a manifest that was built in code can fail here, since Parse has validated any other.
	if f := m.validate(); f != nil {
		return nil, errors.New(f.message)
	}
	var problems []error
	if len(m.Tools) == 0 && len(m.Hooks) == 0 && !m.MCP.HasContent() {
		problems = append(problems, errors.New(`the manifest has no tools and no hooks; "frockhost manifest DIR" writes them from the code`))
	}
	if want := m.Compatibility.Frockhost; want != "" && !satisfies(hostVersion, want, true) {
		problems = append(problems, fmt.Errorf("the package needs frockhost %s, and this is %s; use a version of either that fits", want, hostVersion))
	}
	compile := func(what string, raw json.RawMessage) {
		if raw == nil {
			return
		}
		if _, err := schema.Compile(raw); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", what, err))
		}
	}
	compile("configSchema", m.ConfigSchema)
	for _, t := range m.Tools {
		if m.Runtime.Kind != RuntimeMCP {
			compile(fmt.Sprintf("tool %q: inputSchema", t.Name), t.InputSchema)
			compile(fmt.Sprintf("tool %q: outputSchema", t.Name), t.OutputSchema)
		} else if err := t.checkForServer(); err != nil {
			warnings = append(warnings, leftOut("tool", t.Name, err))
			continue
		}
		var root map[string]json.RawMessage
		_ = json.Unmarshal(t.InputSchema, &root) // A schema that is no object has no keywords.
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			if _, ok := root[keyword]; ok {
				warnings = append(warnings, fmt.Sprintf(
					"tool %q: inputSchema has %q at its root, which model APIs reject; move it under a property", t.Name, keyword))
			}
		}
	}
	return warnings, errors.Join(problems...)
}

// UnusableTools returns the names of a server's tools whose schemas cannot be compiled. A host serves the rest of the
// server without them. A plugin has no such tools, since one would fail [Manifest.Check].
func (m *Manifest) UnusableTools() (names []string) {
	for _, t := range m.Tools {
		if m.Runtime.Kind == RuntimeMCP && t.checkForServer() != nil {
			names = append(names, t.Name)
		}
	}
	return names
}

func (t Tool) checkForServer() error {
	if _, err := schema.CompileForServer(t.InputSchema); err != nil {
		return fmt.Errorf("inputSchema: %w", err)
	}
	if t.OutputSchema != nil {
		if _, err := schema.CompileForServer(t.OutputSchema); err != nil {
			return fmt.Errorf("outputSchema: %w", err)
		}
	}
	return nil
}

// Satisfies reports whether the package's version is in a range, such as
// "^1.2.0". A pre-release is only in a range that names one, and nothing is in
// a malformed range.
func (m *Manifest) Satisfies(constraint string) bool {
	return satisfies(m.Version, constraint, false)
}

func satisfies(version, constraint string, anyPrerelease bool) bool {
	v, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	c, err := semver.NewConstraint(constraint)
	if err != nil {
		return false
	}
	c.IncludePrerelease = anyPrerelease
	return c.Check(v)
}
