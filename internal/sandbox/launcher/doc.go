// Package launcher is the step between the host and a plugin on Linux: the
// host's own binary, executed again, which restricts itself and then becomes
// the plugin.
//
// It takes over in init, so a program that embeds the host cannot forget to
// call it. It holds no policy: package sandbox works that out and passes it as
// a Plan. That keeps the imports to syscall and a few leaves, which makes Go
// initialize this package before os and before everything that needs os. Any
// further import adds other packages' initializers to each plugin's start.
package launcher
