// csv answers questions about a spreadsheet, so that the model reads the answer and not the file.
//
// `frockhost new --lang js` puts a copy of these declarations in a package's own folder.
import type { Context, Package } from "../../../plugins/js/frockhost"
import { parse } from "./parse"

interface Query {
  path: string
  where?: Record<string, string>
  groupBy?: string
  sum?: string
  limit: number
}

async function query(q: Query, ctx: Context) {
  const { columns, rows } = parse(await ctx.workspace.readText(q.path))
  const reader = (name: string) => {
    const index = columns.indexOf(name)
    if (index < 0) throw new Error(`there is no column "${name}"; the columns are: ${columns.join(", ")}`)
    return (row: string[]) => row[index] ?? ""
  }

  let matches = rows
  for (const [name, value] of Object.entries(q.where ?? {})) {
    const read = reader(name)
    matches = matches.filter((row) => read(row) === value)
  }
  const total = (rows: string[][]) => (q.sum === undefined ? undefined : sum(rows.map(reader(q.sum))))
  const answer = { count: matches.length, sum: total(matches) }
  if (q.groupBy === undefined) return { ...answer, columns, rows: matches.slice(0, q.limit) }

  const groups = [...Map.groupBy(matches, reader(q.groupBy))]
    .map(([value, rows]) => ({ value, count: rows.length, sum: total(rows) }))
    .sort((a, b) => (b.sum ?? b.count) - (a.sum ?? a.count))
  return { ...answer, groupCount: groups.length, groups: groups.slice(0, q.limit) }
}

/** Adds up a column's fields. An empty field counts as 0. */
function sum(fields: string[]): number {
  const bad = fields.find((field) => !Number.isFinite(Number(field)))
  if (bad !== undefined) throw new Error(`cannot add "${bad}", which is not a number such as 1234.5`)
  const total = fields.reduce((total, field) => total + Number(field), 0)
  return Number.isInteger(total) ? total : Number(total.toPrecision(15)) // Rounding makes 0.1 + 0.2 come out as 0.3.
}

export default {
  id: "csv",
  version: "1.0.0",
  tools: {
    query_csv: {
      description: "Filter, count, group and add up the rows of a CSV file whose first line names its columns.",
      readOnly: true,
      inputSchema: {
        type: "object",
        properties: {
          path: { type: "string", description: "The file, in the workspace." },
          where: {
            type: "object",
            description: "Keep the rows that have exactly these values, by column.",
            additionalProperties: { type: "string" },
          },
          groupBy: { type: "string", description: "Give one group for each value of this column, the largest first." },
          sum: { type: "string", description: "A column of numbers to add up." },
          limit: { type: "integer", description: "The most rows or groups to give.", minimum: 0, maximum: 1000, default: 20 },
        },
        required: ["path"],
        additionalProperties: false,
      },
      run: query,
    },
  },
} satisfies Package
