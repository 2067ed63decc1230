// This module runs in every engine before any other code, so it can save built-ins that a script may later replace.
(function () {
  const { Array, Error, EvalError, Map, RangeError, Set } = globalThis;
  const { defineProperty, entries, fromEntries, getPrototypeOf } = Object;
  const { parse, rawJSON, stringify } = JSON;
  const hidden = (object, key, value) => defineProperty(object, key, { value, writable: true, configurable: true });

  // A function constructor turns text into code. A script can reach each kind only through a function's
  // prototype, so each is replaced there by one that throws.
  for (const [name, sample] of [
    ["Function", function () {}],
    ["AsyncFunction", async function () {}],
    ["GeneratorFunction", function* () {}],
  ]) {
    const refuse = function () {
      throw new EvalError("code cannot be made from text here");
    };
    refuse.prototype = getPrototypeOf(sample);
    hidden(refuse.prototype, "constructor", hidden(refuse, "name", name));
  }
  globalThis.Function = Function.prototype.constructor;
  delete globalThis.eval;
  delete globalThis.GoError;

  hidden(globalThis, "queueMicrotask", (callback) => void Promise.resolve().then(() => callback()));
  hidden(Array, "fromAsync", async (items, map = (item) => item) => {
    const all = [];
    const iterable = items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items);
    for await (const item of iterable) all.push(await map(item, all.length));
    return all;
  });

  function keep(key, value) {
    if (typeof value === "bigint") return rawJSON(value);
    if (typeof value !== "object") return value;
    if (value instanceof Map) return fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Error) return { name: value.name, message: value.message, ...value };
    return value;
  }

  return {
    original: { rawJSON, stringify },
    // refuseJSON throws for a text that json.go could not parse, in goja's words if goja has any.
    refuseJSON(text) {
      parse(text);
      throw new RangeError("the JSON is nested too deeply");
    },
    stringify: (value) => stringify(value, keep),
    newError(message, kind, frames, details) {
      const error = hidden(new Error(message), "stack", `Error: ${message}\n${frames}`);
      if (kind) error.kind = kind;
      for (const [key, value] of entries(details ?? {})) hidden(error, key, value);
      return error;
    },
    async watch(value, fulfilled, rejected) {
      try {
        value = await value;
      } catch (reason) {
        return rejected(reason);
      }
      fulfilled(value);
    },
  };
})
