(function (go) {
  const invalid = (message) => Object.assign(new Error(message), { name: "InvalidCharacterError" });

  class TextEncoder {
    encoding = "utf-8";
    encode(text = "") {
      return new Uint8Array(go.encode(String(text)));
    }
  }

  // unfinished counts the bytes at the end that start a character and do not complete it.
  function unfinished(bytes) {
    for (let n = 1; n <= 3 && n <= bytes.length; n++) {
      const byte = bytes[bytes.length - n];
      if (byte < 0x80) break;
      if (byte >= 0xc0) return n < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? n : 0;
    }
    return 0;
  }

  class TextDecoder {
    encoding = "utf-8";
    #held = [];
    #started = false;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!/^utf-?8$/i.test(label)) throw new RangeError(`only utf-8 can be decoded here, not ${label}`);
      Object.assign(this, { fatal, ignoreBOM });
    }

    decode(input = [], { stream = false } = {}) {
      const added = ArrayBuffer.isView(input)
        ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
        : new Uint8Array(input);
      const bytes = new Uint8Array(this.#held.length + added.length);
      bytes.set(this.#held);
      bytes.set(added, this.#held.length);
      const end = bytes.length - (stream ? unfinished(bytes) : 0);
      const whole = bytes.buffer.slice(0, end);
      const dropBOM = !this.#started && !this.ignoreBOM;
      this.#held = bytes.slice(end);
      this.#started = stream && (this.#started || end > 0);
      if (this.fatal && !go.valid(whole)) throw new TypeError("the data is not valid utf-8");
      const text = go.decode(whole);
      return dropBOM && text.startsWith("\uFEFF") ? text.slice(1) : text;
    }
  }

  function btoa(text) {
    if (/[^\x00-\xff]/.test(text)) throw invalid("btoa takes only Latin-1; use new TextEncoder().encode(text).toBase64()");
    return go.toBase64(String(text));
  }

  function atob(text) {
    const decoded = go.fromBase64(String(text).replace(/[\t\n\f\r ]/g, "").replace(/==?$/, ""));
    if (decoded === null) throw invalid("the text is not valid base64");
    return decoded;
  }

  return { TextEncoder, TextDecoder, atob, btoa };
})
