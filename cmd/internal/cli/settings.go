package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
)

const (
	envState   = "FROCKHOST_STATE"
	EnvSandbox = "FROCKHOST_SANDBOX"
)

// Settings hold the global flags. After [Settings.Resolve] they also reflect the environment variables.
type Settings struct {
	File      string
	StateDir  string // StateDir is empty for the default, which is beside the composition.
	JSON      bool
	Offline   bool
	logLevel  Choice
	noSandbox bool
	sandbox   host.Sandbox
}

// AddFlags adds the global flags to a program's root command.
func (s *Settings) AddFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&s.File, "file", "f", composition.FileName, "the composition `file`")
	flags.StringVar(&s.StateDir, "state", "", "the state `folder` (default $"+envState+", or .frockhost beside the composition)")
	flags.BoolVar(&s.JSON, "json", false, "print results as JSON")
	flags.BoolVar(&s.Offline, "offline", false, "fetch no package, and reach no remote MCP server")
	flags.BoolVar(&s.noSandbox, "no-sandbox", false, "run plugins unconfined, with all of your access")
	s.logLevel = Choice{Value: "warn", Among: []string{"trace", "debug", "info", "warn", "error", "off"}}
	flags.Var(&s.logLevel, "log-level", "the least `level` to log: "+s.logLevel.List())

	cobra.CheckErr(root.MarkPersistentFlagFilename("file", "yaml", "yml", "json"))
	cobra.CheckErr(root.MarkPersistentFlagDirname("state"))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("log-level", s.logLevel.complete))
}

// Resolve lets the environment fill in what the flags left out.
func (s *Settings) Resolve(cmd *cobra.Command) error {
	if s.File == "" {
		return errors.New("--file is empty")
	}
	if !cmd.Flags().Changed("state") {
		s.StateDir = os.Getenv(envState)
	}
	switch mode := os.Getenv(EnvSandbox); {
	case s.noSandbox:
		s.sandbox = host.SandboxOff
	case mode == "" || mode == "required":
		s.sandbox = host.SandboxRequired
	case mode == "best-effort":
		s.sandbox = host.SandboxBestEffort
	default:
		// No environment variable turns the sandbox off, because that choice should be visible on the command
		// line.
		return fmt.Errorf("%s is %q: set it to required or best-effort, or pass --no-sandbox", EnvSandbox, mode)
	}
	return nil
}

// A Choice is the value of a flag that takes one of a few words.
type Choice struct {
	Value string
	Among []string
}

func (c *Choice) String() string { return c.Value }
func (c *Choice) Type() string   { return "string" }

func (c *Choice) Set(value string) error {
	if !slices.Contains(c.Among, value) {
		return fmt.Errorf("choose %s%s", c.List(), suggest.Hint(value, c.Among))
	}
	c.Value = value
	return nil
}

func (c *Choice) List() string {
	last := len(c.Among) - 1
	return strings.Join(c.Among[:last], ", ") + " or " + c.Among[last]
}

func (c *Choice) complete(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.Among, cobra.ShellCompDirectiveNoFileComp
}

// AddTo makes c a flag of cmd, with its words in the help and in completions.
func (c *Choice) AddTo(cmd *cobra.Command, name, usage string) {
	cmd.Flags().Var(c, name, usage+": "+c.List())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, c.complete))
}
