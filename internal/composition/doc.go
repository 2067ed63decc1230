// Package composition reads what an operator declares: which packages run, what each may touch, and the policy
// that their tools are called under. Nothing here starts a process or reads a secret.
//
// A file becomes a plan in three steps:
//
//  1. yaml.go turns the text into a tree of nodes that know their positions.
//  2. Each section of the file decodes its nodes and reports all of its faults (decode.go). [Load] then returns
//     a [File]. [LoadLock] reads the lock that pins the code of the file's packages.
//  3. [File.Plan] joins the file with that code, checks each against the other, and gives the mount order and
//     the ids of the instances and the generation.
//
// [LoadScript] reads the replies that a composition gives its scripted model.
//
// The YAML library is goccy/go-yaml, although it needs the guards in tokens.go. The alternative,
// go.yaml.in/yaml/v3, gives a syntax error no column and often an earlier line than the mistake's. It also has
// no tokens to count before it parses, and takes over 400 MiB for a crafted file of 4 MiB.
//
// Values are not changed once they are returned, so they are safe for
// concurrent use. The slices and maps within them are shared: do not modify them.
package composition
