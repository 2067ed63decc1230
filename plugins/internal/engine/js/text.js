(function (go) {
  const invalid = (message) => Object.assign(new Error(message), { name: "InvalidCharacterError" });

  class TextEncoder {
    encoding = "utf-8";
    encode(text = "") {
      return new Uint8Array(go.encode(String(text)));
    }
  }

  class TextDecoder {
    encoding = "utf-8";
    #decode; // The Go decoder is kept between calls only while a stream is being decoded.

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!/^utf-?8$/i.test(label)) throw new RangeError(`only utf-8 can be decoded here, not ${label}`);
      Object.assign(this, { fatal, ignoreBOM });
    }

    decode(input = [], { stream = false } = {}) {
      const piece = ArrayBuffer.isView(input)
        ? input.buffer.slice(input.byteOffset, input.byteOffset + input.byteLength)
        : new Uint8Array(input).buffer;
      const decode = this.#decode ?? go.decoder(Boolean(this.fatal), Boolean(this.ignoreBOM));
      const text = decode(piece, !stream);
      this.#decode = stream && text !== null ? decode : undefined;
      if (text === null) throw new TypeError("the data is not valid utf-8");
      return text;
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
