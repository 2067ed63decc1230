// Package js is the runtime of JavaScript packages.
package js

import _ "embed"

// Declarations is the text of frockhost.d.ts, the TypeScript declarations of a package's API.
//
//go:embed frockhost.d.ts
var Declarations string
