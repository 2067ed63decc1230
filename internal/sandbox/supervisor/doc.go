// Package supervisor is the process from which an existing program and all that it starts descend on Linux. The
// supervisor is the host's own binary, executed again.
//
// It arranges the namespaces that it was started in, if any, runs the program through a launcher, and reaps
// orphans. It kills every remaining process when the program or the host ends. Like the launcher, it takes over
// in init and holds no policy: package sandbox works the policy out and sends it as a Plan.
package supervisor
