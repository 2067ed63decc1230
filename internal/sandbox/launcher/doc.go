// Package launcher is the step between the host and a plugin on Linux. The launcher is the host's own binary,
// executed again, which restricts itself and then becomes the plugin.
//
// The launcher takes over in init, so a program that embeds the host cannot forget to call it. It holds no
// policy: package sandbox works the policy out and passes it as a Plan. So this package imports only syscall
// and a few leaves, and Go initializes it before os and before everything that needs os. Any further import
// would add other packages' initializers to each plugin's start.
package launcher
