// Package version holds the versions of the release and of the wire protocol, which the host and the SDK share.
package version

const (
	// Host is the release that a manifest's compatibility range is checked against.
	Host = "0.1.0"
	// Protocol is the wire protocol's version. Adding a method or a field does not change it.
	Protocol = 1
)
