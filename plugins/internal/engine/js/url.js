(function (go) {
  const encode = (text) => go.escape(text, "!#$%&'()+,/:;=?@[\\]^`{|}~").replaceAll("%20", "+");
  const decode = (text) => go.unescape(text.replaceAll("+", " "));
  const without = (prefix, text) => (text.startsWith(prefix) ? text.slice(1) : text);
  const prefixed = (prefix, text) => text && prefix + text;

  function parseQuery(query) {
    return query.split("&").filter(Boolean).map((pair) => {
      const [name, ...value] = pair.split("=");
      return [decode(name), decode(value.join("="))];
    });
  }

  // attach fills params from a URL's query, and has it report its changes to that URL.
  let attach;

  class URLSearchParams {
    #pairs;
    #changed;

    static {
      attach = (params, query, changed) => {
        params.#pairs = parseQuery(query);
        params.#changed = changed;
      };
    }

    constructor(init = "") {
      this.#pairs = typeof init === "object" && init !== null
        ? Array.from(init[Symbol.iterator] ? init : Object.entries(init), ([k, v]) => [String(k), String(v)])
        : parseQuery(without("?", String(init)));
    }

    #replace(pairs) {
      this.#pairs = pairs;
      if (this.#changed) this.#changed(this.toString());
    }

    get size() { return this.#pairs.length; }
    get(name) { return this.getAll(name)[0] ?? null; }
    getAll(name) { return this.#pairs.filter(([k]) => k === String(name)).map(([, v]) => v); }
    has(name, value) { return this.getAll(name).some((v) => value === undefined || v === String(value)); }
    append(name, value) { this.#replace([...this.#pairs, [String(name), String(value)]]); }
    delete(name, value) {
      this.#replace(this.#pairs.filter(([k, v]) => k !== String(name) || (value !== undefined && v !== String(value))));
    }
    set(name, value) {
      const first = this.#pairs.findIndex(([k]) => k === String(name));
      const others = this.#pairs.filter(([k]) => k !== String(name));
      this.#replace(others.toSpliced(first < 0 ? others.length : first, 0, [String(name), String(value)]));
    }
    sort() { this.#replace(this.#pairs.toSorted(([a], [b]) => (a > b) - (a < b))); }
    forEach(visit, self) { for (const [k, v] of this) visit.call(self, v, k, this); }
    keys() { return this.#pairs.map(([k]) => k).values(); }
    values() { return this.#pairs.map(([, v]) => v).values(); }
    entries() { return this.#pairs.map((pair) => [...pair]).values(); }
    [Symbol.iterator]() { return this.entries(); }
    toString() { return this.#pairs.map(([k, v]) => `${encode(k)}=${encode(v)}`).join("&"); }
  }

  function join({ protocol, username, password, hostname, port, pathname, query, fragment }) {
    const user = username + prefixed(":", password);
    const authority = hostname || protocol === "file:" ? `//${user && user + "@"}${hostname}${prefixed(":", port)}` : "";
    return protocol + authority + pathname + prefixed("?", query) + prefixed("#", fragment);
  }

  class URL {
    #parts;
    #params = new URLSearchParams();

    constructor(url, base = "") {
      if (!this.#load(url, base)) throw new TypeError(`Invalid URL: ${url}`);
    }

    static canParse(url, base = "") { return go.parse(String(url), String(base)) !== null; }
    static parse(url, base) { return URL.canParse(url, base) ? new URL(url, base) : null; }

    #load(url, base) {
      const parts = go.parse(String(url), String(base));
      if (parts === null) return false;
      this.#parts = { ...parts };
      attach(this.#params, parts.query, (query) => (this.#parts.query = query));
      return true;
    }

    // As in a browser, a change that makes no valid URL is ignored.
    #change(parts) { this.#load(join({ ...this.#parts, ...parts }), ""); }

    get href() { return join(this.#parts); }
    set href(v) { this.#load(new URL(v), ""); }
    get origin() { return /^(https?|wss?|ftp):$/.test(this.protocol) ? `${this.protocol}//${this.host}` : "null"; }
    get protocol() { return this.#parts.protocol; }
    set protocol(v) { this.#change({ protocol: String(v).split(":")[0] + ":" }); }
    get username() { return this.#parts.username; }
    set username(v) { this.#change({ username: encodeURIComponent(v) }); }
    get password() { return this.#parts.password; }
    set password(v) { this.#change({ password: encodeURIComponent(v) }); }
    get host() { return this.hostname + prefixed(":", this.port); }
    set host(v) { this.#change({ hostname: go.escape(String(v), "/?#@"), port: /:\d+$/.test(v) ? "" : this.port }); }
    get hostname() { return this.#parts.hostname; }
    set hostname(v) { this.#change({ hostname: go.escape(String(v), "/?#@") }); }
    get port() { return this.#parts.port; }
    set port(v) { this.#change({ port: String(v).match(/^\d*/)[0] }); }
    get pathname() { return this.#parts.pathname; }
    set pathname(v) { this.#change({ pathname: "/" + go.escape(without("/", String(v)), "?#") }); }
    get search() { return prefixed("?", this.#parts.query); }
    set search(v) { this.#change({ query: go.escape(without("?", String(v)), "#") }); }
    get searchParams() { return this.#params; }
    get hash() { return prefixed("#", this.#parts.fragment); }
    set hash(v) { this.#change({ fragment: without("#", String(v)) }); }
    toString() { return this.href; }
    toJSON() { return this.href; }
  }

  return { URL, URLSearchParams };
})
