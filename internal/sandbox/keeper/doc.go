// Package keeper is the ancestor of an existing program and of all that it
// starts on Linux: the host's own binary, executed again.
//
// It arranges the namespaces that it was started in, if any, runs the program
// through a launcher, reaps orphans, and ends them all when the program or the
// host ends. Like the launcher it takes over in init and holds no policy:
// package sandbox works that out and sends it as a Plan.
package keeper
