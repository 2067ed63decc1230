// This package is the JavaScript twin of the Go package in twin_test.go. A change to one needs the same change
// to the other.
import type { BindingError, Connection, Context, Package, Tool } from "./frockhost"

type Input = { do: string; text: string; more?: string }

let greeting = ""
let kept: Context
let connection: Connection
let cancelled: (reason: string) => void
let opened: (text: string) => void
const cancellation = new Promise<string>((resolve) => (cancelled = resolve))
const gate = new Promise<string>((resolve) => (opened = resolve))
const prompts = new Map<string, string>()

const actions: Record<string, (input: Input, ctx: Context) => unknown> = {
  say: ({ text }) => text,
  nothing() {},
  json: ({ text }) => ({ list: [1, null], text }),
  attach: ({ text }, ctx) => ctx.result({ content: text, attachments: [{ mediaType: "image/png", data: new Uint8Array([0, 255, 128]) }] }),
  refuse: ({ text }, ctx) => ctx.result({ content: text, isError: true, errorKind: "fatal" }),
  fail({ text }) { throw new Error(text) },
  async fatal({ text }, ctx) { throw ctx.fatal(text) },
  config: (_, ctx) => `${greeting} ${ctx.config.greeting}`,
  origin: (_, { origin }) => `${origin.session} ${origin.generation} ${origin.step} ${origin.speculative}`,
  log: ({ text }, ctx) => ctx.log.warn(text, { answer: 42 }),

  async hang(_, ctx) {
    ctx.signal.addEventListener("abort", () => cancelled("cancelled"))
    await ctx.notify("hanging")
    await new Promise(() => {})
  },
  cancellation: () => cancellation,
  wait: async (_, ctx) => { await ctx.notify("waiting"); return gate },
  open: ({ text }) => opened(text),
  keep(_, ctx) { kept = ctx },
  reuse: () => kept.store.set("late", "x"),

  bindings: async (_, ctx) => (await ctx.bindings()).map((b) => `${b.name}=${b.available}`).sort().join(" "),
  read: ({ text }, ctx) => ctx.workspace.readText(text),
  slice: async ({ text }, ctx) => new TextDecoder().decode(await ctx.workspace.readBytes(text, { offset: 1, length: 2 })),
  write: ({ text, more }, ctx) => ctx.workspace.write(text, more ?? ""),
  create: ({ text }, ctx) => ctx.workspace.write(text, "new", { was: null }),
  replace: ({ text, more }, ctx) => ctx.workspace.write(text, "replaced", { was: more }),
  remove: ({ text, more }, ctx) => ctx.workspace.remove(text, { was: more }),
  list: async ({ text }, ctx) => (await ctx.workspace.list(text)).map((f) => `${f.name}:${f.type === "directory"}`).join(" "),
  async stat({ text }, ctx) {
    const f = await ctx.workspace.stat(text)
    return `${f.name} ${f.size} ${f.modified.getTime() > 0}`
  },
  roots: async (_, ctx) => (await ctx.workspace.roots()).map((r) => `${r.name} ${r.folder} ${r.writable}`).join(),

  async fetch({ text, more }, ctx) {
    const res = await ctx.fetch(ctx.config.url + text, { method: more ? "POST" : "GET", headers: { "X-Asked": "yes" }, body: more, signal: ctx.signal })
    return `${res.status} ${res.headers.get("X-Told")} ${new URL(res.url).pathname} ${await res.text()}`
  },
  stay: async ({ text }, ctx) => String((await ctx.fetch(ctx.config.url + text, { redirect: "manual" })).status),
  async dial({ text }, ctx) { connection = await ctx.connect(ctx.config[text]) },
  async exchange({ text }) {
    await Promise.all([...[...text].map((c) => connection.write(c)), connection.closeWrite()])
    const bytes: number[] = []
    for (let part; (part = await connection.read()); ) bytes.push(...part)
    await connection.close()
    return new TextDecoder().decode(new Uint8Array(bytes))
  },
  secret: async ({ text }, ctx) => String((await ctx.secret(text)).length),

  get: async ({ text }, ctx) => (await ctx.store.get(text)) ?? "none",
  set: ({ text, more }, ctx) => ctx.store.set(text, more ?? ""),
  swap: ({ text, more }, ctx) => ctx.store.swap(text, more, "swapped"),
  delete: ({ text }, ctx) => ctx.store.delete(text),
  entries: async ({ text }, ctx) => (await ctx.store.list(text)).map((e) => `${e.key}=${e.value}`).join(" "),
  async binary(_, ctx) {
    await ctx.store.set("binary", new Uint8Array([1, 0, 255, 2]).subarray(1, 3))
    return `[${(await ctx.store.getBytes("binary"))!.join(" ")}]`
  },

  tools: async (_, ctx) => (await ctx.tools.list()).map((t) => `${t.name}:${!!t.readOnly}`).join(" "),
  call: ({ text, more }, ctx) => ctx.tools.call(text, { do: more, text: "inner" }),
  complete: async ({ text }, ctx) => (await ctx.complete({ system: "Be brief.", text, maxTokens: 9 })).text,
  notify: ({ text }, ctx) => ctx.notify(text),
  async schedule({ text }, ctx) {
    await ctx.schedule.add(text, { do: "say" }, { at: new Date(Date.now() + 48 * 3_600_000), everyMs: 3_600_000 })
  },
  schedules: async (_, ctx) => (await ctx.schedule.list()).map((c) => `${c.tool} ${c.input.do} ${Math.round((c.next.getTime() - Date.now()) / 3_600_000)} ${c.everyMs}`).join(),
  unschedule: async (_, ctx) => ctx.schedule.cancel((await ctx.schedule.list())[0]?.id ?? "absent"),
}

const run: Tool<Input>["run"] = async (input, ctx) => {
  try {
    return await actions[input.do](input, ctx)
  } catch (e) {
    const err = e as BindingError
    if (err.name !== "BindingError") throw e
    return `error: ${err.code}`
  }
}

const asked = (ctx: Context) => prompts.get(ctx.origin.session)

export default {
  id: "twin",
  version: "1.0.0",
  async start(ctx) { greeting = ctx.config.greeting.toUpperCase() },
  tools: {
    act: { description: "Acts.", run },
    look: { description: "Looks.", readOnly: true, run },
    nightly: {
      description: "Runs alone.", idempotent: true, admission: { runTypes: ["automation"] },
      inputSchema: { type: "object", required: ["do"] }, outputSchema: { type: "object" }, run,
    },
  },
  hooks: {
    async "tools/pre-execute"(ev, ctx) {
      switch (ev.call.arguments.hook) {
        case "deny": ev.deny(`no ${ev.call.name}`); ev.deny("second"); break
        case "stored": ev.deny((await ctx.store.get("reason"))!); break
        case "tamper": ev.call.arguments.text = "changed"; break
        case "throw": throw new Error("broken hook")
      }
    },
    "tools/post-execute"(ev) {
      switch (ev.call.arguments.hook) {
        case "shout": ev.result.content = ev.result.content.toUpperCase(); break
        case "spoil": ev.result = { content: "spoilt", isError: true }; break
        case "mend": ev.result.isError = false; delete ev.result.errorKind; break
        case "paint": ev.result.attachments![0].data[0] = 7; break
      }
    },
    "agent/pre-step"(ev, ctx) {
      if (ctx.origin.step === 1) prompts.set(ctx.origin.session, ev.inputs[0])
      if (asked(ctx) === "reject") { ev.reject("not today"); ev.reject("second") }
      if (asked(ctx) === "inputs") ev.inputs.push(`step ${ctx.origin.step}`)
    },
    "system-prompt/assemble"(ev, ctx) {
      if (asked(ctx) === "system") { ev.set("system", "Be bold."); ev.set("extra", "Be kind.") }
    },
    "agent/message-window"(ev, ctx) {
      if (asked(ctx) === "window") for (const m of ev.messages) if (m.result) m.result.content = "hidden"
      if (asked(ctx) === "part") ev.messages = ev.messages.filter((m) => m.role !== "tool")
    },
    "agent/tool-exposure"(ev, ctx) {
      if (asked(ctx) === "hide") { ev.hide((t) => !t.readOnly); ev.tools[0].description = "Peers." }
      if (asked(ctx) === "invent") ev.tools.push({ name: "invented", description: "New." })
    },
    "agent/step-continuation"(ev, ctx) {
      if (asked(ctx) === "stop") ev.continue = ev.tools[0] !== "look"
      if (asked(ctx) === "more" && ev.tools.length === 0 && ctx.origin.step === 2) { ev.continue = true; ev.message = `after ${ev.text}` }
    },
  },
} satisfies Package
