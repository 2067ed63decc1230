// Soak has one test, which injects faults into running hosts and then audits them. It needs Linux. The program
// itself is the plugin that those hosts run.
//
//	go test ./soak -v                         # each fault once
//	go test ./soak -v -timeout=0 -soak=3m     # as make soak does; -seed picks another schedule
//
// # Hosts
//
// Three hosts share one state folder. The two lasting hosts run for the whole test, with 32 callers each:
// frockhost serve --http, and a copy of the test binary that embeds the Go API. The third, the starter, is
// another serve. It starts the holder, which is the process that holds the store, takes writes from two more
// callers, and is killed again and again.
//
// Callers share sessions in fours, and replace them as they go. They make read-only, writing, nested, large,
// denied and cancelled calls, most of them through a blocking hook.
//
// # Faults
//
// Four seeded schedules run at once, and each waits for a recovery before its next fault:
//
//   - For each lasting host, a plugin is killed, paused, stopped for good, floods its output, or allocates
//     past its limit.
//   - The composition gets a new config, or is broken and then mended.
//   - The store's holder is killed with its starter while both lasting hosts have writes in flight, or the
//     starter is suspended while they go on.
//
// Whoever needs the store first starts its holder, so the lasting hosts are paused until the next starter
// has. That is why the Go API is not used from the test's own process. The last kill has no successor and no
// pause: the two race for the store. Then serve gets SIGTERM, still under load.
//
// # Checks
//
//   - Every call has a nonce, and gets one answer, which is made from that nonce. An error must be of a kind
//     that a fault explains, on that host, in a package that the call uses, while the call is open. Reloads,
//     floods, pauses and the holder's death explain none.
//   - The logs and the store are read back. Each answer is in the log once, as the caller got it. Each
//     acknowledged write is stored once, no write twice, and none that was said not to have run.
//   - The lasting hosts' heap, goroutines, descriptors, processes and temporary files return to what they
//     were after a warm-up. Once the hosts have exited, they leave no process or temporary file.
//
// No check is about speed. Waits end on events, and give up only after minutes. No write is deleted, so the
// store's quota for a package bounds a soak to some 900,000 of them.
package main
