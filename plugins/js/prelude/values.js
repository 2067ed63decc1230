// This file checks and converts the values that cross between an author's code and Go. Bytes cross as base64.

const typeOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)

function expect(name, type, value) {
  if (typeOf(value) !== type) {
    throw new TypeError(`${name} must be ${type === "object" ? "an" : "a"} ${type} (got ${typeOf(value)})`)
  }
  return value
}

// expectFields throws for an unknown field, since a misspelt option, such as a write's condition, must not be ignored.
function expectFields(name, known, object) {
  for (const key of Object.keys(expect(name, "object", object))) {
    if (!known.includes(key)) throw new TypeError(`${name}: unknown field "${key}"; the fields are ${known.join(", ")}`)
  }
  return object
}

function encode(data) {
  if (typeof data === "string") return native.encodeText(data)
  if (data instanceof ArrayBuffer) return native.encodeBytes(data)
  if (ArrayBuffer.isView(data)) return native.encodeBytes(data.buffer.slice(data.byteOffset, data.byteOffset + data.byteLength))
  throw new TypeError(`data must be a string or bytes (got ${typeOf(data)})`)
}

const encodeOptional = (data) => (data === undefined || data === null ? null : encode(data))
const toText = (encoded) => native.decodeText(encoded ?? "")
const toBytes = (encoded) => new Uint8Array(native.decodeBytes(encoded ?? ""))

function strictText(encoded, complaint) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(toBytes(encoded))
  } catch {
    throw new TypeError(complaint)
  }
}

// results marks the objects that are whole tool results, to tell them from returned data that has the same fields.
const results = new WeakSet()

function asResult(fields) {
  const result = { content: "", isError: false, ...expect("a result", "object", fields) }
  results.add(result)
  return result
}

function mapAttachments(result, convert) {
  if (!Array.isArray(result?.attachments)) return result
  return { ...result, attachments: result.attachments.map((a) => ({ ...a, data: convert(a.data) })) }
}

const decodeResult = (result) => mapAttachments(result, toBytes)
const encodeResult = (result) => mapAttachments(result, encode)

const fatal = (message) => Object.assign(new Error(message), { kind: "fatal" })
