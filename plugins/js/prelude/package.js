// Go calls the functions in this file to read the package's definition, and to run its tools and hooks.

const toolFields = ["description", "inputSchema", "outputSchema", "readOnly", "idempotent", "admission", "run"]

let definition

function define() {
  definition = globalThis.__package?.default
  if (typeOf(definition) !== "object" || definition instanceof Promise) {
    throw new TypeError("the entry must export its definition: export default { id, version, tools, hooks }")
  }
  const { id, version, start, tools = {}, hooks = {} } = expectFields("the default export", ["id", "version", "start", "tools", "hooks"], definition)
  return {
    id: expect("id", "string", id),
    version: expect("version", "string", version),
    start: start !== undefined && Boolean(expect("start", "function", start)),
    tools: Object.entries(expect("tools", "object", tools)).map(([name, tool]) => {
      const { run, ...fields } = expectFields(`tools.${name}`, toolFields, tool)
      expect(`tools.${name}.run`, "function", run)
      for (const schema of ["inputSchema", "outputSchema"]) {
        if (fields[schema] !== undefined) expect(`tools.${name}.${schema}`, "object", fields[schema])
      }
      return { name, fields }
    }),
    hooks: Object.entries(expect("hooks", "object", hooks)).map(([event, hook]) => {
      expect(`hooks["${event}"]`, "function", hook)
      return event
    }),
  }
}

async function start(request) {
  await definition.start(startContextOf(request))
}

async function tool(request, send, cancellable) {
  const output = await definition.tools[request.name].run(request.value, contextOf(request, send, cancellable))
  if (output === undefined || typeof output === "string") return { content: output }
  if (results.has(output)) return encodeResult(output)
  let content
  try {
    content = native.stringify(output)
  } catch (err) {
    throw fatal(`encode the output: ${err.message}`)
  }
  if (content === "") throw fatal(`encode the output: a ${typeof output} has no form in JSON`)
  return { content, isJSON: true }
}

// events adds what JSON cannot bring from Go to each kind of event: its methods, and the empty lists that Go omits.
const events = {
  "agent/pre-step": (ev) => ({
    lists: ["inputs"],
    reject(reason = "") { if (!ev.rejected) Object.assign(ev, { rejected: true, reason: String(reason) }) },
  }),
  "system-prompt/assemble": (ev) => ({
    lists: ["sections"],
    set(name, text) {
      const section = ev.sections.find((s) => s.name === name)
      if (section) section.text = text
      else ev.sections.push({ name, text })
    },
  }),
  "agent/tool-exposure": (ev) => ({
    lists: ["tools"],
    hide(test) { ev.tools = ev.tools.filter((t) => !test(t)) },
  }),
  "tools/pre-execute": (ev) => ({
    deny(reason = "") { if (!ev.denied) Object.assign(ev, { denied: true, reason: String(reason) }) },
  }),
  "agent/step-continuation": (ev) => {
    ev.text ??= ""
    return { lists: ["tools"] }
  },
}

// mapResults copies an event, with each result in it converted.
function mapResults(ev, convert) {
  const inner = (holder) => (holder?.result ? { ...holder, result: convert(holder.result) } : holder)
  return Array.isArray(ev.messages) ? { ...ev, messages: ev.messages.map(inner) } : inner(ev)
}

// hook runs one of the package's hooks, and gives the edited event, or undefined if the hook changed nothing.
async function hook(request, send, cancellable) {
  const ev = mapResults(request.value, decodeResult)
  const { lists = [], ...methods } = events[request.name]?.(ev) ?? {}
  for (const name of lists) ev[name] ??= []
  // An event's methods are hidden from JSON and are read-only, so that the mistake `ev.deny = "why"` throws.
  for (const [name, value] of Object.entries(methods)) Object.defineProperty(ev, name, { value })
  if (request.call) ev.call = request.call
  const edited = () => {
    const { call, ...value } = mapResults(ev, encodeResult)
    return value
  }
  const call = JSON.stringify(ev.call), before = JSON.stringify(edited())

  await definition.hooks[request.name](ev, contextOf(request, send, cancellable))

  if (JSON.stringify(ev.call) !== call) throw new Error("a hook may not change the call")
  const after = edited()
  return JSON.stringify(after) === before ? undefined : after
}
