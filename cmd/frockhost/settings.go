package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/bundler"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
)

const (
	envState   = "FROCKHOST_STATE"
	envSandbox = "FROCKHOST_SANDBOX"
)

// settings are the global flags and, after resolve, the environment variables.
type settings struct {
	file      string
	stateDir  string // empty for the default
	json      bool
	logLevel  choice
	noSandbox bool
	sandbox   host.Sandbox
}

func (s *settings) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&s.file, "file", "f", composition.FileName, "the composition `file`")
	flags.StringVar(&s.stateDir, "state", "", "the state `folder` (default $"+envState+", or .frockhost beside the composition)")
	flags.BoolVar(&s.json, "json", false, "print results as JSON")
	flags.BoolVar(&s.noSandbox, "no-sandbox", false, "run plugins unconfined, with all of your access")
	s.logLevel = choice{value: "warn", among: []string{"trace", "debug", "info", "warn", "error", "off"}}
	flags.Var(&s.logLevel, "log-level", "the least `level` to log: "+s.logLevel.list())

	must(root.MarkPersistentFlagFilename("file", "yaml", "yml", "json"))
	must(root.MarkPersistentFlagDirname("state"))
	must(root.RegisterFlagCompletionFunc("log-level", s.logLevel.complete))
}

// resolve lets the environment fill in what the flags left out.
func (s *settings) resolve(cmd *cobra.Command) error {
	if s.file == "" {
		return errors.New("--file is empty")
	}
	if !cmd.Flags().Changed("state") {
		s.stateDir = os.Getenv(envState)
	}
	switch mode := os.Getenv(envSandbox); {
	case s.noSandbox:
		s.sandbox = host.SandboxOff
	case mode == "" || mode == "required":
		s.sandbox = host.SandboxRequired
	case mode == "best-effort":
		s.sandbox = host.SandboxBestEffort
	default:
		// No variable turns confinement off: that is typed where it can be seen.
		return fmt.Errorf("%s is %q: set it to required or best-effort, or pass --no-sandbox", envSandbox, mode)
	}
	return nil
}

// hostOptions returns fresh options, which a command may add to.
func (a *app) hostOptions() *host.Options {
	return &host.Options{
		StateDir:  a.stateDir,
		Sandbox:   a.sandbox,
		Providers: providers,
		Bundler:   bundler.Build,
		Logger: hclog.New(&hclog.LoggerOptions{
			Name:   "frockhost",
			Level:  hclog.LevelFromString(a.logLevel.value),
			Output: a.stderr,
		}),
		Progress: func(message string) { a.stderr.Linef("%s", message) },
		Warn:     a.warn,
	}
}

// A choice is the value of a flag that takes one of a few words.
type choice struct {
	value string
	among []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.among, value) {
		return fmt.Errorf("choose %s%s", c.list(), suggest.Hint(value, c.among))
	}
	c.value = value
	return nil
}

func (c *choice) list() string {
	last := len(c.among) - 1
	if last == 0 {
		return c.among[0]
	}
	return strings.Join(c.among[:last], ", ") + " or " + c.among[last]
}

func (c *choice) complete(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.among, cobra.ShellCompDirectiveNoFileComp
}

// addTo makes c a flag of cmd, with its words in the help and in completions.
func (c *choice) addTo(cmd *cobra.Command, name, usage string) {
	cmd.Flags().Var(c, name, usage+": "+c.list())
	must(cmd.RegisterFlagCompletionFunc(name, c.complete))
}

// operands checks a command's arguments against their names, of which those in
// brackets are optional.
func operands(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch n := len(args); {
		case n > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		case n < len(names) && !strings.HasPrefix(names[n], "["):
			return fmt.Errorf("missing %s", names[n])
		}
		return nil
	}
}

func completeFolder(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// must is for errors that only a misspelt flag name in this package can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
