// Package files is builtin:files: the tools with which a model reads, searches and edits a workspace.
// It has no authority but its workspace grant.
package files

import (
	_ "embed"
	"path"
	"runtime/debug"
	"strings"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/sdk"
)

// Manifest is the text of the package's frock.json.
//
//go:embed frock.json
var Manifest []byte

// Main is the package's main function.
func Main() {
	// An edit holds a few copies of a large file, and by default Go lets garbage grow as large again. The memory
	// limit set here is soft: it only makes the collector run sooner, which is cheap on a heap with few pointers.
	debug.SetMemoryLimit(3 * maxWhole)
	newPlugin().Serve()
}

func newPlugin() *sdk.Plugin {
	p := sdk.New("files", "1.0.0")
	sdk.AddTool(p, sdk.Tool{
		Name: "read_file", ReadOnly: true,
		Description: "Read a text file, or view a PNG, JPEG, GIF or WebP image. Text comes as it is, with no line numbers. " +
			"A long file is cut off, with a note in brackets of where to go on. A script gets all of the text, and no note.",
	}, readFile)
	sdk.AddTool(p, sdk.Tool{
		Name: "list_files", ReadOnly: true,
		Description: "List a folder, or find files by name at any depth below it. Gives one path a line; a folder's ends with /. " +
			"With no arguments it lists the workspace's root, and names any other roots. A script gets the whole list, and no note.",
	}, listFiles)
	sdk.AddTool(p, sdk.Tool{
		Name: "search_files", ReadOnly: true,
		Description: "Find the lines that match a regular expression in the text files below a folder, or in one file. " +
			"Gives path:line:text. It skips links, .git, node_modules and what .gitignore names, unless path names them. " +
			"A script gets every line whole, and no note.",
	}, searchFiles)
	sdk.AddTool(p, sdk.Tool{
		Name: "write_file", Idempotent: true,
		Description: "Create a file, with any folders above it, or replace all of its content. A file that exists keeps its " +
			"encoding and line endings. To change part of a file, use edit_file.",
	}, writeFile)
	sdk.AddTool(p, sdk.Tool{
		Name: "edit_file",
		Description: "Replace a piece of text in a file. old_text must match exactly, indentation too, and occur once unless " +
			"replace_all is set. The file keeps its encoding and line endings.",
	}, editFile)
	sdk.AddTool(p, sdk.Tool{Name: "delete_file", Description: "Delete a file, a link or an empty folder."}, deleteFile)
	guest.AddPreview((*guest.Plugin)(p), "write_file", previewWrite)
	guest.AddPreview((*guest.Plugin)(p), "edit_file", previewEdit)
	return p
}

// maxOutput limits one result's bytes to a small part of a model's context.
const maxOutput = 64 << 10

// clean accepts the ways in which models spell a relative path: "./a", "a/" and "". A path with a ".."
// is left as it is, so that the host refuses it.
func clean(name string) string {
	if strings.Contains("/"+name+"/", "/../") {
		return name
	}
	return path.Clean(name)
}
