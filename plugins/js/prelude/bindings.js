// The bindings of a ctx. Each takes `ask`, which makes one of the operations in bindings.go for its call.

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

function toCondition(condition = {}) {
  const { was } = expectFields("the condition", ["was"], condition)
  return { conditional: was !== undefined, was: encodeOptional(was) }
}

const workspaceOf = (ask) => ({
  readText: async (path) => toText(await ask("workspace.read", { path })),
  readBytes: async (path, range) => toBytes(await ask("workspace.read", { path, range })),
  list: async (path = ".") => (await ask("workspace.list", path)).map(toFileInfo),
  stat: async (path) => toFileInfo(await ask("workspace.stat", path)),
  write: async (path, data, condition) => void (await ask("workspace.write", { path, data: encode(data), ...toCondition(condition) })),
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
    get: get(toText),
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

async function fetchFor(ask, url, init = {}) {
  const { method, redirect, headers = {}, body } = expectFields("fetch's options", ["method", "headers", "body", "redirect", "signal"], init)
  const pairs = Array.from(headers[Symbol.iterator] ? headers : Object.entries(headers), ([name, value]) => [String(name), String(value)])
  const reply = await ask("fetch", { url: String(url), method, redirect, headers: pairs, body: encodeOptional(body) })
  const received = new Map(Object.entries(reply.headers))
  const text = async () => toText(reply.body).replace(/^\uFEFF/, "")
  return {
    ok: reply.status >= 200 && reply.status < 300,
    status: reply.status,
    statusText: reply.statusText,
    url: reply.url,
    headers: {
      get: (name) => received.get(name.toLowerCase()) ?? null,
      has: (name) => received.has(name.toLowerCase()),
      [Symbol.iterator]: () => received.entries(),
    },
    text,
    json: async () => JSON.parse(await text()),
    bytes: async () => toBytes(reply.body),
    arrayBuffer: async () => toBytes(reply.body).buffer,
  }
}

// Operations run side by side in Go, so each direction of a connection queues its own.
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
    close: async () => void (await ask("connection.close", handle)), // not queued: it ends what is stuck
  }
}
