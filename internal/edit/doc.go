// Package edit changes a composition file, and keeps everything that the change does not concern: comments, anchors,
// layout, line endings and encoding. Every command that writes to a composition goes through a [Document].
//
// Encoding a syntax tree anew would lose much of that. So the YAML library's tree only says where things are, and a
// change is spliced into the text. A splice can go wrong in ways that are hard to foresee, such as through an alias.
// Two checks therefore stand between a splice and the file:
//
//  1. Each step states what the whole file must mean afterwards, with aliases and merge keys resolved. The spliced
//     text is parsed again, and is dropped unless it means exactly that.
//  2. The finished text must be valid to package composition.
//
// The files, from the top down:
//
//	document.go   opening and saving, with the second check
//	packages.go   the operations on packages, and in secrets.go those on secrets
//	recipe.go     the same grants as edits for the user to make
//	needs.go      arguments and grants, as fields of a package
//	draft.go      the steps set, push and remove, each with the first check
//	sharing.go    separating a node from the others that share it through an anchor
//	layout.go     where a step's text goes, and which comments belong to an entry
//	render.go     how a new value is spelt
//	syntax.go     the tree, with the place of each node in the text
//	meaning.go    the tree without aliases, merge keys and places
//	lines.go      the text, and which of its lines are as they were saved
package edit
