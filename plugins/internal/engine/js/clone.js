(function () {
  function clone(value, seen) {
    const opaque = value instanceof Promise || value instanceof WeakMap || value instanceof WeakSet;
    if (opaque || typeof value === "function" || typeof value === "symbol") {
      throw Object.assign(new Error(`${String(value)} cannot be cloned`), { name: "DataCloneError" });
    }
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);

    const copy = shell(value, seen);
    seen.set(value, copy);
    if (value instanceof Map) {
      for (const [key, item] of value) copy.set(clone(key, seen), clone(item, seen));
    } else if (value instanceof Set) {
      for (const item of value) copy.add(clone(item, seen));
    } else if (!ArrayBuffer.isView(value)) {
      for (const key of Object.keys(value)) {
        // Assigning would make a "__proto__" key the copy's prototype.
        const property = { value: clone(value[key], seen), writable: true, enumerable: true, configurable: true };
        Object.defineProperty(copy, key, property);
      }
    }
    return copy;
  }

  // shell returns an object of value's type, without its members.
  function shell(value, seen) {
    if (Array.isArray(value)) return new Array(value.length);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (ArrayBuffer.isView(value)) {
      return new value.constructor(clone(value.buffer, seen), value.byteOffset, value.length ?? value.byteLength);
    }
    if (value instanceof Error) {
      const types = [RangeError, ReferenceError, SyntaxError, TypeError, URIError];
      return new (types.find((type) => value instanceof type) ?? Error)(value.message);
    }
    return {};
  }

  return { structuredClone: (value) => clone(value, new Map()) };
})
