// Runs in every engine before any other code, so it holds the built-ins as they were.
(function () {
  const { Array, Error, EvalError, Map, Set, String } = globalThis;
  const { defineProperty, fromEntries, getPrototypeOf } = Object;
  const { parse, stringify } = JSON;
  const hidden = (object, key, value) => defineProperty(object, key, { value, writable: true, configurable: true });

  // Each kind of function leads to its constructor only through its prototype.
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

  // goja's own takes the locale for a radix. With no Intl, every locale is en-US.
  hidden(Number.prototype, "toLocaleString", function (locale, options = {}) {
    if ((options.style ?? "decimal") !== "decimal" || options.notation) {
      throw new RangeError("there is no Intl here: format the number with toFixed");
    }
    const { minimumFractionDigits: least = 0, maximumFractionDigits: most = Math.max(least, 3) } = options;
    const [whole, digits = ""] = this.toFixed(most).split(".");
    const fraction = digits.replace(/0+$/, "").padEnd(least, "0");
    return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction && "." + fraction);
  });

  hidden(BigInt.prototype, "toLocaleString", function () {
    return String(this).replace(/\B(?=(\d{3})+$)/g, ",");
  });

  function keep(key, value) {
    if (typeof value === "bigint") return String(value);
    if (typeof value !== "object") return value;
    if (value instanceof Map) return fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Error) return { name: value.name, message: value.message, ...value };
    return value;
  }

  return {
    parse,
    stringify: (value) => stringify(value, keep),
    newError(message, kind, frames) {
      const error = hidden(new Error(message), "stack", `Error: ${message}\n${frames}`);
      if (kind) error.kind = kind;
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
