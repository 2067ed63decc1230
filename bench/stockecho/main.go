// Stockecho is the benchmark's stock go-plugin program.
package main

import "github.com/frockhost/frockhost/bench/internal/stock"

func main() { stock.Serve() }
