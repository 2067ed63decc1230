// This file builds the ctx object that a tool, a hook or start gets, from a request that call.go sends.

const log = Object.freeze(Object.fromEntries(["debug", "info", "warn", "error"].map((level) =>
  [level, (message, fields) => native.log(level, String(message), native.stringify(fields))])))

// controllers holds each request's AbortController, which is made on demand since most calls never read ctx.signal.
const controllers = new WeakMap()

function controllerOf(request) {
  if (!controllers.has(request)) controllers.set(request, new AbortController())
  return controllers.get(request)
}

const abort = (request) =>
  controllerOf(request).abort(Object.assign(new Error("the host gave up on the call"), { name: "AbortError" }))

const startContextOf = (request) => ({ config: request.config ?? {}, log, signal: controllerOf(request).signal })

function contextOf(request, send, cancellable) {
  const ask = asker(send)
  return {
    config: request.config ?? {},
    log,
    get signal() { return controllerOf(request).signal },
    origin: request.origin,
    result: asResult,
    fatal,
    bindings: () => ask("bindings"),
    fetch: (url, init) => fetchFor(cancellable, url, init),
    connect: (address) => connectFor(ask, address),
    secret: (name) => ask("secret", name),
    complete: (prompt) => ask("complete", typeof prompt === "string" ? { text: prompt } : prompt),
    notify: async (message) => void (await ask("notify", message)),
    progress: async (done, total, message) => void (await ask("progress", { done: expect("done", "number", done), total, message })),
    // These bindings are getters that build their objects on demand, since most calls use none of them.
    get workspace() { return workspaceOf(ask) },
    get store() { return storeOf(ask) },
    get tools() { return toolsOf(ask) },
    get commands() { return commandsOf(ask) },
    get schedule() { return scheduleOf(ask) },
  }
}
