package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/manifest"
)

// The values of --allow: what a server may ask of a client, and what only a plugin can be given.
var (
	clientFeatures = []manifest.Permission{manifest.PermElicitation, manifest.PermSampling, manifest.PermRoots}
	pluginFeatures = []manifest.Permission{manifest.PermStore, manifest.PermModel, manifest.PermNotify, manifest.PermSchedule}
)

// settingsFlags are the flags with which add and wrap say what a package is given.
type settingsFlags struct {
	manage.Settings
	variables, hosts, headers, allowed []string
	allowable                          []manifest.Permission
	login                              host.LoginOptions
}

func (a *app) addSettingsFlags(cmd *cobra.Command, f *settingsFlags) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.variables, "env", nil, "a server's variable, as `NAME=VALUE`; the value may hold ${secret:NAME}")
	flags.StringArrayVar(&f.Read, "read", nil, "a `folder` that it is to read")
	flags.StringArrayVar(&f.Write, "write", nil, "a `folder` that it is to write")
	flags.StringArrayVar(&f.hosts, "http", nil, "a `host` that it is to reach")
	flags.StringArrayVar(&f.TCP, "tcp", nil, "an address, as `HOST:PORT`, that it is to connect to")
	flags.StringSliceVar(&f.allowed, "allow", nil, "the `name` of something that it may use: "+join(f.allowable))
	flags.StringArrayVar(&f.headers, "header", nil, "a header for a remote server, as `'NAME: VALUE'`; the value may hold ${secret:NAME}")
	flags.BoolVar(&f.WithSecrets, "with-secrets", false, "list a server's tools with its real secrets, and not with placeholders first")
	a.addLoginFlags(cmd, &f.login)
}

// settings returns what the flags say. No error repeats a variable or a header, which may hold a token.
func (f *settingsFlags) settings() (manage.Settings, error) {
	s := f.Settings
	s.Env, s.Headers = map[string]string{}, map[string]string{}
	for _, v := range f.variables {
		name, value, ok := strings.Cut(v, "=")
		if !ok || !composition.IsVariableName(name) {
			return s, usagef("--env takes NAME=VALUE; for a token in your environment, write NAME='${secret:NAME}'")
		}
		s.Env[name] = value
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || strings.ContainsAny(strings.TrimSpace(name), " =") {
			return s, usagef("--header takes 'NAME: VALUE'")
		}
		s.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	for _, dirs := range [][]string{s.Read, s.Write} {
		if err := expandHome(dirs); err != nil {
			return s, err
		}
	}
	for _, name := range f.hosts {
		s.HTTP = append(s.HTTP, edit.Endpoint{Host: name})
	}
	for _, name := range f.allowed {
		if !slices.Contains(f.allowable, manifest.Permission(name)) {
			return s, usagef("--allow %q: use one of: %s", name, join(f.allowable))
		}
		s.Allow = append(s.Allow, manifest.Permission(name))
	}
	return s, nil
}

// expandHome expands a leading ~ in each path. Shells leave it alone in --read=~/notes, and a folder named ~ would be made.
func expandHome(paths []string) error {
	for i, path := range paths {
		first, rest, _ := strings.Cut(filepath.ToSlash(path), "/")
		if first != "~" {
			continue
		}
		home, err := os.UserHomeDir()
		if err != nil {
			return usagef("%s: %v", path, err)
		}
		paths[i] = filepath.Join(home, rest)
	}
	return nil
}

// project returns the project that the global flags name.
func (a *app) project(login host.LoginOptions) manage.Project {
	return manage.Project{File: a.File, Options: a.hostOptions(), Login: login}
}

// printSideEffects says what a package's entry has that the flags did not spell out, and returns what is left to do.
func (a *app) printSideEffects(loginHosts []string, unset []manage.Unset) (steps []string) {
	if len(loginHosts) > 0 {
		a.stdout.Linef("its http grant also names %s, for its login", strings.Join(loginHosts, ", "))
	}
	for _, s := range unset {
		if s.Replaces {
			a.stdout.Linef("a credential that you gave is not written down: it is the secret %s, which is read from $%s", s.Name, s.Variable)
		}
		steps = append(steps, "set $"+s.Variable)
	}
	return steps
}
