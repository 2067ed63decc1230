(function () {
  function nameOf(name) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new TypeError(`${JSON.stringify(String(name))} is not a valid name of a header`);
    return String(name).toLowerCase();
  }

  // valueOf checks a header's value. Its error leaves the value out, since the value may be a secret.
  function valueOf(name, value) {
    const trimmed = String(value).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
    if (/[\0\r\n]/.test(trimmed)) throw new TypeError(`the value of the header ${name} holds a line break or a NUL`);
    return trimmed;
  }

  class Headers {
    #values = new Map(); // The map holds a list of values under each header's name in lower case.

    constructor(init = {}) {
      if (typeof init !== "object" || init === null) throw new TypeError("headers are an object, or a list of pairs");
      for (const pair of init[Symbol.iterator] ? init : Object.entries(init)) {
        if (typeof pair !== "object" || pair?.length !== 2) throw new TypeError("a header is a pair of a name and a value");
        this.append(pair[0], pair[1]);
      }
    }

    append(name, value) { this.#values.set(nameOf(name), [...(this.#values.get(nameOf(name)) ?? []), valueOf(name, value)]); }
    set(name, value) { this.#values.set(nameOf(name), [valueOf(name, value)]); }
    delete(name) { this.#values.delete(nameOf(name)); }
    has(name) { return this.#values.has(nameOf(name)); }
    get(name) { return this.#values.get(nameOf(name))?.join(", ") ?? null; }
    getSetCookie() { return [...(this.#values.get("set-cookie") ?? [])]; }

    // A cookie may hold a comma, so cookies are never joined.
    #pairs() {
      return [...this.#values.keys()].sort().flatMap((name) =>
        (name === "set-cookie" ? this.getSetCookie() : [this.get(name)]).map((value) => [name, value]));
    }

    forEach(visit, self) { for (const [name, value] of this) visit.call(self, value, name, this); }
    keys() { return this.#pairs().map(([name]) => name).values(); }
    values() { return this.#pairs().map(([, value]) => value).values(); }
    entries() { return this.#pairs().values(); }
    [Symbol.iterator]() { return this.entries(); }
    get [Symbol.toStringTag]() { return "Headers"; }
  }

  return { Headers };
})
