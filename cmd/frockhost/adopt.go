package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) adoptCommand() *cobra.Command {
	var none bool
	cmd := &cobra.Command{
		Use:   "adopt [KEY]",
		Short: "Take over data that a move has left behind",
		Long: `Data follows a project or a package that is moved, wherever that is certain.
Elsewhere frockhost warns, and names a KEY. Adopt exchanges the data under that
key with what this composition has, so running it again undoes it. The KEY in
the warning about a move gives the data back.

With no KEY, it lists what could be adopted.`,
		Args: operands("[KEY]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if none && len(args) > 0 {
				return usagef("--none takes no KEY: drop one")
			}
			state, err := a.openState()
			if err != nil {
				return err
			}
			defer a.close(state)
			switch {
			case none:
				return state.DeclineOffers(cmd.Context())
			case len(args) == 0:
				return a.listOffers(cmd.Context(), state)
			}
			return a.adopt(cmd.Context(), state, args[0])
		},
	}
	cmd.Flags().BoolVar(&none, "none", false, "adopt nothing, and end the warnings")
	return cmd
}

func (a *app) listOffers(ctx context.Context, state *host.State) error {
	offers, err := state.Offers(ctx)
	if err != nil {
		return err
	}
	return printList(a, sequenceOf(offers), "There is no data to adopt.", func(o host.Offer) {
		if o.Gone {
			o.From += " (gone)"
		}
		a.stdout.Linef("%s  %s", o.Key, o.From)
	})
}

func (a *app) adopt(ctx context.Context, state *host.State, key string) error {
	switch o, err := state.Adopt(ctx, key); {
	case errors.Is(err, host.ErrNoOffer):
		return fmt.Errorf("%w. To list what there is, run: %s", err, a.commandLine("adopt"))
	case err != nil:
		return err
	case a.JSON:
		a.stdout.JSON(o)
	case o.GivenBack:
		a.stdout.Linef("gave the data back to %s; restart any host that is running", o.From)
	default:
		a.stdout.Linef("adopted the data of %s; restart any host that is running", o.From)
	}
	return nil
}
