package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Run: func(*cobra.Command, []string) {
			if a.JSON {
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
	// Commit tells apart builds of one Version. It is empty unless the sources were in a git repository.
	Commit string `json:"commit,omitempty"`
	// Modified says that the sources differed from Commit.
	Modified bool `json:"modified,omitempty"`
}

func currentVersion() versionInfo {
	commit, modified := version.Commit()
	return versionInfo{version.Host, version.Protocol, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, commit, modified}
}

func (v versionInfo) String() string {
	source := "commit unknown"
	if v.Commit != "" {
		source = fmt.Sprintf("commit %.12s", v.Commit)
	}
	if v.Modified {
		source += " with changes"
	}
	return fmt.Sprintf("frockhost %s (protocol %d, %s, %s, %s)", v.Version, v.Protocol, v.Go, v.Platform, source)
}
