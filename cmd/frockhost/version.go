package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			if a.json {
				a.stdout.JSON(currentVersion())
			} else {
				a.stdout.Linef("%s", currentVersion())
			}
		},
	}
}

type versionInfo struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentVersion() versionInfo {
	return versionInfo{version.Host, version.Protocol, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (v versionInfo) String() string {
	return fmt.Sprintf("frockhost %s (protocol %d, %s, %s)", v.Version, v.Protocol, v.Go, v.Platform)
}
