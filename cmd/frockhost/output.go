package main

import (
	"iter"
	"os"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/text"
)

func (a *app) warn(w host.Warning) { a.stderr.Block(w.String()) }

// next suggests the commands that a person should run next. With --json it prints nothing.
func (a *app) next(purpose string, commands ...string) {
	if !a.JSON {
		a.stderr.Linef("Next, %s: %s", purpose, strings.Join(commands, " && "))
	}
}

// commandLine returns a frockhost command line that the user can paste. It names the same composition as the
// current command.
func (a *app) commandLine(args ...string) string {
	words := []string{"frockhost"}
	if a.File != composition.FileName {
		words = append(words, "-f", text.ShellWord(a.File))
	}
	for _, arg := range args {
		words = append(words, text.ShellWord(arg))
	}
	return strings.Join(words, " ")
}

// wrote prints the paths of the files that a command has written.
func (a *app) wrote(paths []string) {
	shown := make([]string, len(paths))
	for i, path := range paths {
		shown[i] = shortPath(path)
	}
	if a.JSON {
		a.stdout.JSON(struct {
			Written []string `json:"written"`
		}{shown})
		return
	}
	for _, path := range shown {
		a.stdout.Linef("wrote %s", path)
	}
}

// printList prints each of items: as a line of JSON with --json, and otherwise with show. If there are none, it
// tells a person so with the message none.
func printList[T any](a *app, items iter.Seq2[T, error], none string, show func(T)) error {
	empty := true
	for item, err := range items {
		if err != nil {
			return err
		}
		empty = false
		if a.JSON {
			a.stdout.JSONLine(item)
		} else {
			show(item)
		}
	}
	if empty && !a.JSON {
		a.stderr.Linef("%s", none)
	}
	return nil
}

// sequenceOf adapts a slice for [printList].
func sequenceOf[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// shortPath makes path relative, if it lies below the working directory.
func shortPath(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if rel, ok := hostfs.Below(dir, path); ok {
			return rel
		}
	}
	return path
}

// orEmpty makes a nil slice encode as [], which scripts can loop over.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

func join[S ~string](words []S) string {
	plain := make([]string, len(words))
	for i, w := range words {
		plain[i] = string(w)
	}
	return strings.Join(plain, ", ")
}
