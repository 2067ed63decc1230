package main

import (
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
)

// envClientSecret holds the secret that goes with --client-id. It is no flag, since every user of a machine can
// see a program's arguments.
const envClientSecret = "FROCKHOST_CLIENT_SECRET"

func (a *app) loginCommand() *cobra.Command {
	var login host.LoginOptions
	cmd := &cobra.Command{
		Use:   "login ID",
		Short: "Log in to a remote MCP server",
		Long: `Login prints an address, and opens it in a browser where there is one. Once you
have agreed there, it keeps the server's tokens in the state folder. Hosts that
are running use them at once.`,
		Args: operands("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := manage.WithLoginTimeout(cmd.Context())
			defer cancel()
			if err := host.Login(ctx, a.File, args[0], login, a.hostOptions()); err != nil {
				return err
			}
			a.printLogin(loginResult{ID: args[0], LoggedIn: true}, "logged in to %s")
			return nil
		},
	}
	a.addLoginFlags(cmd, &login)
	return cmd
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout ID",
		Short: "Remove the tokens of a remote MCP server",
		Args:  operands("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !manifest.ValidID(args[0]) {
				return usagef("%q is not a package's id", args[0])
			}
			if err := a.checkFolder(); err != nil {
				return err
			}
			switch removed, err := host.Logout(cmd.Context(), a.File, args[0], a.hostOptions()); {
			case err != nil:
				return err
			case removed:
				a.printLogin(loginResult{ID: args[0]}, "logged out of %s")
			default:
				a.printLogin(loginResult{ID: args[0]}, "there is no login to %s")
			}
			return nil
		},
	}
}

type loginResult struct {
	ID       string `json:"id"`
	LoggedIn bool   `json:"loggedIn"`
}

func (a *app) printLogin(r loginResult, format string) {
	if a.JSON {
		a.stdout.JSON(r)
	} else {
		a.stdout.Linef(format, r.ID)
	}
}

// addLoginFlags gives a command the flags that fill in login, and has the login go through the user's browser.
func (a *app) addLoginFlags(cmd *cobra.Command, login *host.LoginOptions) {
	login.Visit, login.ClientSecret = a.visit, os.Getenv(envClientSecret)
	cmd.Flags().StringVar(&login.ClientID, "client-id", "", "the `id` under which you have registered frockhost with the server; its secret, if any, is in $"+envClientSecret)
	cmd.Flags().IntVar(&login.Port, "callback-port", 0, "the `port` of 127.0.0.1 that the browser comes back to (default any)")
}

// visit prints the address of a login page, and tries to open it.
func (a *app) visit(url string) {
	a.stderr.Entry("To log in, open this address in a browser on this machine:", url)
	browser := browserCommand()
	if browser == nil {
		return
	}
	cmd := exec.Command(browser[0], append(browser[1:], url)...)
	if cmd.Start() == nil { // Without a browser, the user still has the address.
		go cmd.Wait() //nolint:errcheck // The browser's exit says nothing about the login.
	}
}

// browserCommand returns the command that opens an address, or nil if there is no screen to show it on.
func browserCommand() []string {
	switch {
	case os.Getenv("BROWSER") != "":
		return []string{os.Getenv("BROWSER")}
	case runtime.GOOS == "darwin":
		return []string{"open"}
	case runtime.GOOS == "windows":
		return []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return []string{"xdg-open"}
	}
	return nil
}
