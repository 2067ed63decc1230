// This module defines URL and URLSearchParams. The Go library whatwg-url parses and edits the URLs.
(function (go) {
  // Go escapes a query as a browser does, except for these two characters.
  const encode = (text) => go.escape(text).replaceAll("~", "%7E").replaceAll("%2A", "*");
  const decode = (text) => go.unescape(text.replaceAll("+", " "));
  const without = (prefix, text) => (text.startsWith(prefix) ? text.slice(1) : text);

  function parseQuery(query) {
    return query.split("&").filter(Boolean).map((pair) => {
      const [name, ...value] = pair.split("=");
      return [decode(name), decode(value.join("="))];
    });
  }

  // attach fills a URLSearchParams from a URL's query, and has it pass each later version of the query to changed.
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

  // The library takes quadratic time over the user, host and path, so their length is limited. It takes linear
  // time over the query, the fragment and the content of a data URL.
  const maxLength = 16384;
  const fits = (text) => text.length <= maxLength || /^data:[^/]|[?#]/.test(text.slice(0, maxLength + 1));

  // bounded returns the text of a whole URL or, with isPart, of one part, in which "?" does not start a query.
  function bounded(value, isPart) {
    const text = String(value);
    if (isPart ? text.length > maxLength : !fits(text)) throw new RangeError(`a URL may have at most ${maxLength} characters before its query`);
    return text;
  }

  class URL {
    #parsed;
    #params = new URLSearchParams();

    constructor(url, base = "") { this.#load(url, base); }

    static canParse(url, base = "") { return [url, base].map(String).every(fits) && go.parse(String(url), String(base)) !== null; }
    static parse(url, base) { return URL.canParse(url, base) ? new URL(url, base) : null; }

    #load(url, base) {
      const parsed = go.parse(bounded(url), bounded(base));
      if (parsed === null) throw new TypeError(`Invalid URL: ${url}`);
      this.#parsed = parsed;
      this.#loadParams();
    }

    #loadParams() { attach(this.#params, this.#parsed.Query(), (query) => this.#parsed.SetSearch(query)); }

    get href() { return this.#parsed.Href(false); }
    set href(v) { this.#load(v, ""); }
    get origin() { return /^(https?|wss?|ftp):$/.test(this.protocol) ? `${this.protocol}//${this.host}` : "null"; }
    get protocol() { return this.#parsed.Protocol(); }
    set protocol(v) { this.#parsed.SetProtocol(bounded(v, true)); }
    get username() { return this.#parsed.Username(); }
    set username(v) { this.#parsed.SetUsername(String(v)); }
    get password() { return this.#parsed.Password(); }
    set password(v) { this.#parsed.SetPassword(String(v)); }
    get host() { return this.#parsed.Host(); }
    set host(v) { this.#parsed.SetHost(bounded(v, true)); }
    get hostname() { return this.#parsed.Hostname(); }
    set hostname(v) { this.#parsed.SetHostname(bounded(v, true)); }
    get port() { return this.#parsed.Port(); }
    set port(v) { this.#parsed.SetPort(bounded(v, true)); }
    get pathname() { return this.#parsed.Pathname(); }
    set pathname(v) { this.#parsed.SetPathname(bounded(v, true)); }
    get search() { return this.#parsed.Search(); }
    set search(v) { this.#parsed.SetSearch(String(v)); this.#loadParams(); }
    get hash() { return this.#parsed.Hash(); }
    set hash(v) { this.#parsed.SetHash(String(v)); }
    get searchParams() { return this.#params; }
    toString() { return this.href; }
    toJSON() { return this.href; }
  }

  return { URL, URLSearchParams };
})
