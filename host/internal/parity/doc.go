// Package parity holds only tests. They run one table against a Go package and its JavaScript twin,
// through a real host, and then cover what only a JavaScript package can do wrong.
package parity
