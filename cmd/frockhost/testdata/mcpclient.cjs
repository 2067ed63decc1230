// Drives frockhost with the official TypeScript client, for TestTypeScriptClient.
// Usage: node mcpclient.cjs COMPOSITION [URL TOKEN]. With no URL it starts the server itself.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { execFileSync } = require("node:child_process");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const types = require("@modelcontextprotocol/sdk/types.js");

const [file, url, token] = process.argv.slice(2);
const base64 = (text) => Buffer.from(text).toString("base64");

async function main() {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  const errors = [];
  client.onerror = (error) => errors.push(error); // such as a line on stdout that is not MCP
  const next = (schema) => new Promise((resolve) => client.setNotificationHandler(schema, resolve));
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  const names = async () => (await client.listTools()).tools.map((tool) => tool.name);

  if (url) {
    const anonymous = new Client({ name: "test", version: "1" });
    await assert.rejects(anonymous.connect(new StreamableHTTPClientTransport(new URL(url))), { code: 401 });
  }
  await client.connect(url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
    : new StdioClientTransport({ command: "frockhost", args: ["serve", "-f", file, "--log-level", "trace"], env: process.env }));

  assert.deepEqual(await names(), ["echo", "risky", "typed", "list", "odd"]);
  assert.deepEqual((await call("echo", { do: "say", text: "héllo" })).content, [{ type: "text", text: "héllo" }]);

  const denied = await call("echo", { pre: { guard: { do: "deny", text: "not today" } } });
  assert.equal(denied.isError, true);
  assert.equal(denied._meta["frockhost/errorKind"], "governance_denied");
  assert.match(denied.content[0].text, /guard.*not today/);

  for (const action of ["accept", "decline"]) {
    let question;
    client.setRequestHandler(types.ElicitRequestSchema, ({ params }) => {
      question = params.message;
      return { action, content: { approve: true } };
    });
    assert.equal((await call("risky", { path: "/etc" })).isError ?? false, action === "decline");
    assert.match(question, /"path": "\/etc"/);
  }

  const shaped = (tool, content, attachments) =>
    call(tool, { text: JSON.stringify({ content: base64(content), isJson: true, attachments }) });
  assert.deepEqual((await shaped("typed", '{"n":1}')).structuredContent, { n: 1 });
  assert.match((await shaped("typed", '{"n":"one"}')).content[0].text, /output schema/);
  assert.deepEqual((await shaped("odd", '{"s":"@"}')).structuredContent, { s: "@" });
  const attachments = ["image/png", "application/pdf"].map((mediaType) => ({ mediaType, data: base64("data") }));
  assert.deepEqual((await shaped("list", "[1]", attachments)).content.map((part) => part.type), ["text", "image", "resource"]);

  const abort = new AbortController();
  const cancelled = assert.rejects(call("echo", { do: "wait" }, { signal: abort.signal }));
  await call("echo", { do: "waiting", n: 1 });
  abort.abort();
  await cancelled;
  assert.ok(!(await call("echo", { do: "waiting", n: 0 })).isError);

  const changed = next(types.ToolListChangedNotificationSchema);
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("- source: ./shapes\n", ""));
  execFileSync("frockhost", ["lock", "-f", file]);
  await changed;
  assert.deepEqual(await names(), ["echo", "risky"]);

  const complaint = new Promise((resolve) => client.setNotificationHandler(types.LoggingMessageNotificationSchema, ({ params }) => {
    if (/last valid/.test(params.data)) resolve(params);
  }));
  fs.writeFileSync(file, "packages: [");
  assert.equal((await complaint).level, "error");
  assert.ok(!(await call("echo", {})).isError);

  // The Go SDK answers a cancelled request, which the protocol tells clients to ignore.
  assert.deepEqual(errors.filter((error) => !/unknown message ID/.test(error.message)), []);
  await client.close();
  console.log("every check passed");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
