(function (go) {
  const maxBytes = 65536;
  const failure = (name, message) => Object.assign(new Error(message), { name });

  function getRandomValues(array) {
    if (!ArrayBuffer.isView(array) || !/^(Big)?(Int|Uint)/.test(array[Symbol.toStringTag])) {
      throw failure("TypeMismatchError", "getRandomValues takes an array of integers, such as a Uint8Array");
    }
    if (array.byteLength > maxBytes) throw failure("QuotaExceededError", `getRandomValues fills at most ${maxBytes} bytes at once`);
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(new Uint8Array(go.random(array.byteLength)));
    return array;
  }

  function randomUUID() {
    const bytes = new Uint8Array(go.random(16));
    bytes[6] = (bytes[6] & 0x0f) | 0x40; // These bits mark the UUID as version 4.
    bytes[8] = (bytes[8] & 0x3f) | 0x80; // These bits mark the UUID's variant as that of RFC 9562.
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  return { crypto: { getRandomValues, randomUUID } };
})
