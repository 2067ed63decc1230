const object = (properties) => ({ type: "object", properties })
const text = { type: "string" }

export default {
  id: "notes",
  version: "1.0.0",
  start(ctx) {
    if (ctx.config.owner === "nobody") throw new Error("the notes need an owner")
  },
  tools: {
    remember: {
      description: "Keep a note.",
      inputSchema: object({ topic: text, text }),
      idempotent: true,
      run: (note, ctx) => ctx.store.set(note.topic, note.text),
    },
    recall: {
      description: "Read a note.",
      inputSchema: object({ topic: text, times: { type: "integer" } }),
      readOnly: true,
      run: async ({ topic, times = 1 }, ctx) => (await ctx.store.get(topic)).repeat(times),
    },
    forget: {
      description: "Remove a note.",
      inputSchema: object({ topic: text }),
      run: ({ topic }, ctx) => ctx.store.delete(topic),
    },
    remind: {
      description: "Say something later.",
      inputSchema: object({ text, when: { type: "object" } }),
      run: async ({ text, when }, ctx) => (await ctx.schedule.add("say", { text }, when)).id,
    },
    say: {
      description: "Tell the user.",
      inputSchema: object({ text }),
      run: ({ text }, ctx) => ctx.notify(text),
    },
    publish: {
      description: "Publish the draft. In the session named interrupted, it never ends.",
      async run(_, ctx) {
        await ctx.notify(`publishing in ${ctx.origin.session}`)
        if (ctx.origin.session === "interrupted") await new Promise((done) => setTimeout(done, 1e9))
      },
    },
    misbehave: {
      description: "Fail for good.",
      run(_, ctx) {
        throw ctx.fatal("this cannot work")
      },
    },
  },
  hooks: {
    "tools/pre-execute"(ev) {
      if (ev.call.arguments.topic === "diary") ev.deny("the diary is private")
      if (ev.call.arguments.topic === "broken") throw new Error("the hook broke")
    },
  },
}
