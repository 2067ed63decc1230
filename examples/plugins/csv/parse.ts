/** A CSV file: its column names, and each row's fields in their order. */
export interface Table {
  columns: string[]
  rows: string[][]
}

/** Reads RFC 4180 as spreadsheets save it: perhaps with CRLF, blank lines, or ";" or tabs between fields. */
export function parse(text: string): Table {
  text = text.replace(/\r\n?/g, "\n")
  const separator = guessSeparator(text)
  const records: string[][] = []
  let record: string[] = []
  for (let at = 0; at <= text.length; at++) {
    let field = ""
    // A doubled quote closes one stretch and opens the next.
    for (let stretch = 0; text[at] === '"'; stretch++) {
      const close = text.indexOf('"', at + 1)
      if (close < 0) throw new Error(`record ${records.length + 1} has a quote that is never closed`)
      field += (stretch > 0 ? '"' : "") + text.slice(at + 1, close)
      at = close + 1
    }
    const start = at
    while (at < text.length && text[at] !== separator && text[at] !== "\n") at++
    record.push(field + text.slice(start, at))
    if (text[at] === separator) continue
    if (record.length > 1 || record[0] !== "") records.push(record)
    record = []
  }
  return { columns: records[0] ?? [], rows: records.slice(1) }
}

function guessSeparator(text: string): string {
  const header = text.split("\n", 1)[0].replace(/"[^"]*"/g, "")
  const count = (separator: string) => header.split(separator).length
  return [",", ";", "\t"].reduce((best, next) => (count(next) > count(best) ? next : best))
}
