package manifest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/schema"
)

// A manifest is written with the oldest schemaVersion that can hold it. So a package that uses nothing new keeps its
// hash and runs on older hosts, and an older host refuses any other with the advice to upgrade.

// These are the limits of schemaVersion 1.
const (
	firstMaxSize   = 4 << 20
	firstMaxTools  = 256
	firstMaxValues = 200_000
	firstMaxParts  = 50_000
)

// checkVersion refuses a manifest of a newer format. It reads as leniently as it can, since whatever else seems
// wrong with such a manifest may be right in that format.
func (d *document) checkVersion() error {
	dec := d.decoder(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if offset, ok := d.seek(dec, "/schemaVersion"); ok {
		// A schemaVersion that is unreadable, or is not a number, is reported by a later check.
		raw, _ := dec.ReadValue()
		if v, err := strconv.ParseFloat(string(raw), 64); err == nil && v >= SchemaVersion+1 {
			return d.errorf(offset, "schemaVersion %v is newer than this frockhost reads (%d); upgrade frockhost", v, SchemaVersion)
		}
	}
	return nil
}

// beyondFirstVersion names something in the manifest that schemaVersion 1 cannot hold, or returns "". The manifest
// was decoded from doc.
func (m *Manifest) beyondFirstVersion(doc *document) string {
	added := slices.IndexFunc(m.Permissions, func(p Permission) bool {
		return slices.Contains(serverOnlyPermissions, p) || p == PermTCP && m.Runtime.Kind == RuntimeMCP
	})
	switch {
	case m.MCP != nil:
		return `the field "mcp"`
	case m.Runtime.URL != "":
		return "runtime.url"
	case added >= 0:
		return fmt.Sprintf("a server's permission %q", m.Permissions[added])
	case doc.longNumber != "":
		return fmt.Sprintf("the number %s, which a 64-bit float would round,", clip(doc.longNumber))
	case len(m.Tools) > firstMaxTools:
		return fmt.Sprintf("a list of more than %d tools", firstMaxTools)
	case len(doc.text) > firstMaxSize || doc.parts > firstMaxParts || schema.ExceedsValues(doc.text, firstMaxValues):
		return "a manifest of this size"
	}
	return ""
}
