package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/signature"
	"github.com/frockhost/frockhost/manifest"
)

func (a *app) publishCommand() *cobra.Command {
	var p host.Publication
	cmd := &cobra.Command{
		Use:   "publish DIR oci://HOST/NAME[:TAG]",
		Short: "Build a package, try it, and push it to a registry",
		Long: `Publish builds the package in DIR for each platform, starts it confined, compares
it with its manifest, and pushes one artifact to an OCI registry. The tag is the
package's version unless you name another. Credentials come from docker login.`,
		Example: "  frockhost publish ./guard oci://registry.example.com/team/guard\n" +
			"  frockhost publish ./guard oci://localhost:5000/guard:edge --platform linux/amd64,linux/arm64",
		Args:              operands("DIR", "oci://HOST/NAME"),
		ValidArgsFunction: completeFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			p.Dir, p.To = packageFolder(args[0]), args[1]
			if err := p.Check(); err != nil {
				return usageError{err}
			}
			return a.publish(cmd.Context(), p)
		},
	}
	cmd.Flags().StringSliceVar(&p.Platforms, "platform", nil, "build for `OS/ARCH`, and not for all that frockhost runs on; repeatable")
	cmd.Flags().BoolVar(&p.Overwrite, "overwrite", false, "move the tag of a version that is already published")
	cmd.Flags().StringArrayVar(&p.AllowFiles, "allow-file", nil, "publish the file `NAME` although it seems to hold a credential; repeatable")
	return cmd
}

func (a *app) publish(ctx context.Context, p host.Publication) error {
	r, err := host.Publish(ctx, a.File, p, a.hostOptions())
	if err != nil {
		return err
	}
	if a.JSON {
		a.stdout.JSON(r)
		return nil
	}
	details := []string{"digest " + string(r.Digest)}
	if len(r.Platforms) > 0 {
		details = append(details, "platforms "+join(r.Platforms))
	}
	a.stdout.Entry("published "+r.Source, details...)
	a.next("sign it", signature.CosignCommand(r.Repository, r.Digest))
	return nil
}

// packageFolder returns the folder that an operand names, which may be the package's manifest.
func packageFolder(operand string) string {
	if filepath.Base(operand) == manifest.FileName {
		return filepath.Dir(operand)
	}
	return operand
}
