package main

import "context"

// These rows compare a 200-byte Run.Call with the same call to an MCP server over stdio.

var callLatency = row{
	name: "callLatency", unit: "µs", target: atMost(0.5),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		ours, peer, err := echoes(ctx, l, 200)
		return latency(ours), latency(peer), err
	},
}

var callThroughput = row{
	name: "callThroughput", unit: "calls/s", target: atLeast(6),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		ours, peer, err := echoes(ctx, l, 200)
		return throughput(16, ours), throughput(16, peer), err
	},
}
