// This module replaces JSON.parse and JSON.stringify, so that integers past 2^53 stay exact as BigInts.
(function ({ parse, stringify, bare }) {
  const isObject = (value) => typeof value === "object" && value !== null;

  function revive(holder, key, reviver) {
    const value = holder[key];
    if (isObject(value)) {
      for (const name of Object.keys(value)) {
        const revived = revive(value, name, reviver);
        if (revived === undefined) delete value[name];
        else Reflect.defineProperty(value, name, { value: revived, writable: true, enumerable: true, configurable: true });
      }
    }
    return reviver.call(holder, key, value);
  }

  // only turns a list of property names into a replacer function, since stringify cannot take both the list
  // and the replacer for BigInts. Each object gets one filtering proxy, so that stringify still notices a cycle.
  function only(list) {
    const names = [...new Set(list.filter((name) => typeof name === "string" || typeof name === "number").map(String))];
    const views = new Map();
    const isLeaf = (value) => JSON.isRawJSON(value) || [Number, String, Boolean].some((type) => value instanceof type);
    return (_, value) => {
      if (!isObject(value) || Array.isArray(value) || isLeaf(value)) return value;
      if (!views.has(value)) {
        views.set(value, new Proxy({}, {
          ownKeys: () => names,
          getOwnPropertyDescriptor: () => ({ enumerable: true, configurable: true }),
          get: (_, name) => value[name],
        }));
      }
      return views.get(value);
    };
  }

  return {
    "JSON.parse"(text, reviver) {
      const value = parse(`${text}`);
      return typeof reviver === "function" ? revive({ "": value }, "", reviver) : value;
    },
    "JSON.stringify"(value, replacer, space) {
      const replace = Array.isArray(replacer) ? only(replacer) : replacer;
      if (typeof replace !== "function") return stringify(value, bare, space);
      return stringify(value, function (key, item) { return bare(key, replace.call(this, key, item)); }, space);
    },
  };
})
