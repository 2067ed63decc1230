// This module formats values for the console, each on one line. Plain data comes out as JSON, which is what a model reads best.
(function () {
  const maxDepth = 32;

  function show(value, parents) {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function") return `[Function ${value.name || "anonymous"}]`;
    if (typeof value !== "object" || value === null) return String(value);
    if (parents.includes(value)) return "[Circular]";
    if (parents.length >= maxDepth) return "…";
    if (value instanceof Error) return value.kind ? `${value} (${value.kind})` : String(value);
    if (value instanceof RegExp) return String(value);
    if (value instanceof Promise) return "[Promise: await it]";

    const path = [...parents, value];
    const inner = (item) => show(item, path);
    if (typeof value.toJSON === "function") return inner(value.toJSON());
    if (value instanceof Map) return `Map{${Array.from(value, ([k, v]) => `${inner(k)}=>${inner(v)}`)}}`;
    if (value instanceof Set) return `Set{${Array.from(value, inner)}}`;
    if (Array.isArray(value) || ArrayBuffer.isView(value)) return `[${Array.from(value, inner)}]`;
    return `{${Object.keys(value).map((key) => `${JSON.stringify(key)}:${inner(value[key])}`)}}`;
  }

  const plain = (value) => (typeof value === "string" ? value : show(value, []));

  function format(...values) {
    if (values.length > 1 && typeof values[0] === "string") {
      const filled = values.shift().replace(/%[sdifoOj%]/g, (verb) => {
        if (verb === "%%") return "%";
        return values.length > 0 ? plain(values.shift()) : verb;
      });
      values.unshift(filled);
    }
    return values.map(plain).join(" ");
  }

  function completeConsole(console) {
    const started = new Map();
    console.assert = (holds, ...values) => void (holds || console.error("Assertion failed:", ...values));
    console.time = (label = "default") => void started.set(label, Date.now());
    console.timeEnd = (label = "default") => console.log(`${label}: ${Date.now() - started.get(label)}ms`);
    console.groupEnd = () => {}; // This console does not indent groups, so ending one does nothing.
  }

  return { format, completeConsole };
})
