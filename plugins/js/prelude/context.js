// The ctx of one request (see call.go).

const log = Object.freeze(Object.fromEntries(["debug", "info", "warn", "error"].map((level) =>
  [level, (message, fields) => native.log(level, String(message), native.stringify(fields))])))

// The function that aborts each request's signal.
const aborts = new WeakMap()

const abort = (request) => aborts.get(request)?.()

function signalOf(request) {
  const listeners = new Set()
  let reason
  aborts.set(request, () => {
    reason = Object.assign(new Error("the host gave up on the call"), { name: "AbortError" })
    // Each is a job of its own, so one that throws stops no other.
    for (const listener of listeners) Promise.resolve({ type: "abort" }).then(listener)
  })
  return {
    get aborted() { return reason !== undefined },
    get reason() { return reason },
    throwIfAborted() { if (reason) throw reason },
    addEventListener(type, listener) { if (type === "abort") listeners.add(listener) },
    removeEventListener(type, listener) { if (type === "abort") listeners.delete(listener) },
  }
}

const startContextOf = (request) => ({ config: request.config ?? {}, log, signal: signalOf(request) })

function contextOf(request, send) {
  const ask = asker(send)
  return {
    ...startContextOf(request),
    origin: request.origin,
    result: asResult,
    fatal,
    bindings: () => ask("bindings"),
    fetch: (url, init) => fetchFor(ask, url, init),
    connect: (address) => connectFor(ask, address),
    secret: (name) => ask("secret", name),
    complete: (prompt) => ask("complete", typeof prompt === "string" ? { text: prompt } : prompt),
    notify: async (message) => void (await ask("notify", message)),
    // Made on demand, since most calls use none.
    get workspace() { return workspaceOf(ask) },
    get store() { return storeOf(ask) },
    get tools() { return toolsOf(ask) },
    get commands() { return commandsOf(ask) },
    get schedule() { return scheduleOf(ask) },
  }
}
