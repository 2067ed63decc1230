package main

import "context"

// These rows compare a tool call through Run.Call with the same call over other transports.

var (
	callLatency  = latencyRow("callLatency", atMost(0.5), small, pluginEcho("echo"), mcpEcho)
	largeLatency = latencyRow("largeLatency", atMost(0.25), newMessage(64<<10), pluginEcho("echo"), mcpEcho)
	stockLatency = latencyRow("stockLatency", atMost(0.9), small, pluginEcho("echo"), stockEcho)

	rawLatency    = latencyRow("rawLatency", target{}, small, pluginEcho("echo"), rawEcho)
	effectLatency = latencyRow("effectLatency", target{}, small, pluginEcho("echo_effect"), syncedEcho)
)

var callThroughput = row{
	name: "callThroughput", unit: "calls/s", target: atLeast(6),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		ours, peer, err := small.sentTo(ctx, l, pluginEcho("echo"), mcpEcho)
		return throughput(16, ours), throughput(16, peer), err
	},
}

func latencyRow(name string, goal target, m message, ours, peer starter) row {
	return row{name: name, unit: "µs", target: goal, setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		ours, peer, err := m.sentTo(ctx, l, ours, peer)
		return latency(ours), latency(peer), err
	}}
}
