let count = 0
const actions: Record<string, (ctx: any) => unknown> = {
  count: () => ++count,
  bug(ctx) {
    return ctx.missing.field // A test expects this error to be reported on line 5.
  },
  uncaught: (ctx) =>
    ctx.store.get("key"), // A test expects this error to be reported on line 8.
  code: (ctx) => ctx.store.get("key").catch((e: any) => `${e instanceof Error} ${e.code}`),
  unlisted: async (ctx) => JSON.stringify(await ctx.bindings()),
  reject() { Promise.reject(new Error("nobody listens")) },
  stray() { setTimeout(() => { throw new Error("too late") }) },
  sleep: () => new Promise((resolve) => setTimeout(resolve, 1, "rested")),
  print() { console.error("printed", { a: 1 }) },
  cycle() { const a: any = {}; a.a = a; return a },
  function: () => () => {},
  text() { throw "just text" },
  nothing() { throw null },
  lookalike: () => ({ content: "data", isError: true }),
  misspelt: (ctx) => ctx.result({ contents: "x" }),
  mistyped: (ctx) => ctx.result({ content: 1 }),
  object: (ctx) => ctx.store.set("key", { a: 1 }),
  option: (ctx) => ctx.workspace.write("file", "", { ifWas: "" }),
  recurse: function again(): number { return again() + 1 },
  config(ctx) { ctx.config.n = (ctx.config.n ?? 0) + 1; return ctx.config },
  globals: () => ["require", "process", "fetch"].filter((name) => name in globalThis),
  spin() { for (;;); },
}

export default {
  id: "unruly",
  version: "1.0.0",
  tools: {
    act: { description: "Does as it is told.", run: (input: any, ctx: any) => actions[input.do](ctx) },
  },
}
