// An MCP server whose tools ask the user, sample the model, and report progress.
const send = (m) => console.log(JSON.stringify({ jsonrpc: "2.0", ...m }))
const waiting = new Map()
const ask = (method, params) => new Promise((resolve) => { const id = "q" + waiting.size; waiting.set(id, resolve); send({ id, method, params }) })
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const m = JSON.parse(line)
  if (!m.method) return waiting.get(m.id)(m.result ?? m.error)
  if (m.id === undefined) return
  const reply = (result) => send({ id: m.id, result })
  if (m.method === "initialize") return reply({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "demo", version: "1.0.0" } })
  if (m.method === "tools/list") return reply({ tools: ["form", "poem", "build"].map((name) => ({ name, inputSchema: { type: "object" } })) })
  if (m.method !== "tools/call") return send({ id: m.id, error: { code: -32601, message: "no such method" } })

  let answer = "built"
  if (m.params.name === "form") {
    const requestedSchema = { type: "object", properties: { name: { type: "string" } }, required: ["name"] }
    answer = await ask("elicitation/create", { message: "Who are you?", requestedSchema })
  } else if (m.params.name === "poem") {
    answer = await ask("sampling/createMessage", { maxTokens: 50, messages: [{ role: "user", content: { type: "text", text: "A poem." } }] })
  } else {
    const progressToken = m.params._meta?.progressToken
    for (const progress of [1, 2]) send({ method: "notifications/progress", params: { progressToken, progress, total: 2, message: "compiling" } })
  }
  reply({ content: [{ type: "text", text: JSON.stringify(answer) }] })
})
