// This file builds the bindings of a ctx object. Each builder takes `ask`, a function that performs one of the
// operations in bindings.go on behalf of the ctx's call.

function asker(send) {
  return async (operation, argument = null) => {
    try {
      return await send(operation, argument)
    } catch (err) {
      if (err.kind) {
        Object.assign(err, { name: "BindingError", code: err.kind })
        delete err.kind
      }
      throw err
    }
  }
}

const toFileInfo = (file) => ({ ...file, modified: new Date(file.modified) })

const toContent = (data) => ({ bytes: encode(data), isText: typeof data === "string" })

function toCondition(options = {}) {
  const { was, encoding } = expectFields("the options", ["was", "encoding"], options)
  return { conditional: was !== undefined, was: was === undefined || was === null ? null : toContent(was), encoding }
}

const workspaceOf = (ask) => ({
  readText: async (path, options) => {
    // paths.map(readText) passes an index as the second argument, so a number counts as no options.
    const { encoding } = expectFields("the options", ["encoding"], typeof options === "number" ? {} : options ?? {})
    return ask("workspace.readText", { path, encoding })
  },
  readBytes: async (path, range) => toBytes(await ask("workspace.read", { path, range })),
  list: async (path = ".") => (await ask("workspace.list", path)).map(toFileInfo),
  stat: async (path) => toFileInfo(await ask("workspace.stat", path)),
  write: async (path, data, condition) => void (await ask("workspace.write", { path, data: toContent(data), ...toCondition(condition) })),
  remove: async (path, condition) => void (await ask("workspace.remove", { path, ...toCondition(condition) })),
  roots: () => ask("workspace.roots"),
})

const key = (value) => expect("a key", "string", value)

function storeOf(ask) {
  const get = (convert) => async (k) => {
    const value = await ask("store.get", key(k))
    return value === null ? undefined : convert(value)
  }
  return {
    get: get((value) => strictText(value, "the stored value is not UTF-8; use getBytes")),
    getBytes: get(toBytes),
    set: async (k, value) => void (await ask("store.set", { key: key(k), value: encode(value) })),
    delete: async (k) => void (await ask("store.delete", key(k))),
    swap: async (k, was, value) => void (await ask("store.swap", { key: key(k), was: encodeOptional(was), value: encodeOptional(value) })),
    list: async (prefix = "") => (await ask("store.list", prefix)).map((e) => ({ key: e.key, value: toText(e.value), bytes: toBytes(e.value) })),
  }
}

const toolsOf = (ask) => ({
  list: async () => (await ask("tools.list")) ?? [],
  call: async (name, input = {}) => asResult(decodeResult(await ask("tools.call", { name, input }))),
})

const toScheduled = (call) => ({ ...call, next: new Date(call.next) })

const scheduleOf = (ask) => ({
  add: async (tool, input = {}, when) => toScheduled(await ask("schedule.add", { tool, input, when })),
  list: async () => (await ask("schedule.list")).map(toScheduled),
  cancel: async (id) => void (await ask("schedule.cancel", id)),
})

const commandsOf = (ask) => ({
  list: () => ask("commands.list"),
  run: (name, args = []) => ask("commands.run", { name, args }),
})

// askUntil performs one operation of a binding. If signal aborts, it cancels the operation and rejects with the
// signal's reason.
async function askUntil(signal, cancellable, operation, argument) {
  if (signal?.aborted) throw signal.reason
  const [send, cancel] = cancellable()
  const onAbort = () => cancel()
  try {
    signal?.addEventListener("abort", onAbort)
    return await asker(send)(operation, argument)
  } catch (err) {
    throw signal?.aborted ? signal.reason : err
  } finally {
    cancel()
    signal?.removeEventListener("abort", onAbort)
  }
}

async function fetchFor(cancellable, url, init = {}) {
  const { method, redirect, headers = {}, body, signal } = expectFields("fetch's options", ["method", "headers", "body", "redirect", "signal"], init)
  const pairs = Array.from(headers[Symbol.iterator] ? headers : Object.entries(headers), ([name, value]) => [String(name), String(value)])
  const reply = await askUntil(signal, cancellable, "fetch", { url: String(url), method, redirect, headers: pairs, body: encodeOptional(body) })
  const received = new Headers(reply.headers)
  async function text() {
    const decoded = native.decodePage(toBytes(reply.body).buffer, received.get("content-type") ?? "")
    if (decoded === null) throw new TypeError("the response is not text in the charset that it declares, or in UTF-8; use bytes()")
    return decoded
  }
  return {
    ok: reply.status >= 200 && reply.status < 300,
    status: reply.status,
    statusText: reply.statusText,
    url: reply.url,
    headers: received,
    text,
    json: async () => JSON.parse(await text()),
    bytes: async () => toBytes(reply.body),
    arrayBuffer: async () => toBytes(reply.body).buffer,
  }
}

// Operations run side by side in Go, so a connection's reads and its writes each need a queue to stay in order.
function queue() {
  let last = Promise.resolve()
  return (operation) => {
    const next = last.then(operation)
    last = next.catch(() => {})
    return next
  }
}

async function connectFor(ask, address) {
  const handle = await ask("connect", address)
  const reads = queue(), writes = queue()
  return {
    async read() {
      const data = await reads(() => ask("connection.read", handle))
      return data === null ? null : toBytes(data)
    },
    async write(data) {
      const chunk = { handle, data: encode(data) }
      await writes(() => ask("connection.write", chunk))
    },
    closeWrite: async () => void (await writes(() => ask("connection.closeWrite", handle))),
    close: async () => void (await ask("connection.close", handle)), // Closing is not queued, so that it can end a stuck read or write.
  }
}
