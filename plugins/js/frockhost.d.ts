// This file declares the API of a frockhost package written in JavaScript or TypeScript. It holds only types:
//
//   import type { Package } from "./frockhost"
//   export default { id: "shout", version: "1.0.0", tools: { ... } } satisfies Package
//
// It declares the runtime's globals too, so leave "DOM" out of `lib` in tsconfig.json.
//
// An integer past 2^53 arrives as a BigInt, in inputs, events, config and from JSON.parse. A BigInt is
// written as bare digits, by JSON.stringify too. In your own source, end such an integer with n.

/** A package's default export. The id and version must be those in its manifest. */
export interface Package<Config = any> {
  id: string
  version: string
  /** Runs once in each process, before any tool or hook. If it throws, the package is not mounted. */
  start?(ctx: StartContext<Config>): void | Promise<void>
  /** The tools are keyed by name, which must match `^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`. */
  tools?: Record<string, Tool<any, Config>>
  hooks?: Hooks<Config>
}

export type JSONSchema = Record<string, unknown>

export interface ToolDescriptor {
  description?: string
  /** The host repairs and validates the input against this schema. The default is `{type: "object"}`. */
  inputSchema?: JSONSchema
  outputSchema?: JSONSchema
  /** A read-only tool promises to have no effects, which the host enforces: bindings refuse to write. */
  readOnly?: boolean
  /** An idempotent tool promises that a repeated call does no more than the first. */
  idempotent?: boolean
  /** Admission limits who may call the tool. A list that is left out admits every run. */
  admission?: { runTypes?: ("chat" | "automation" | "subagent")[]; subagentRoles?: string[] }
}

export interface Tool<Input = any, Config = any> extends ToolDescriptor {
  /**
   * A string is the result's content as it is, and `undefined` is an empty one. What `ctx.result` or
   * `ctx.tools.call` gave is the result. Any other value is encoded as JSON.
   * What it throws becomes an error result, which is recoverable unless `ctx.fatal` made it.
   */
  run(input: Input, ctx: Context<Config>): unknown
}

/** A tool's own error is recoverable or fatal. Only the host gives the other kinds. Later releases may add kinds. */
export type ErrorKind =
  | "recoverable" | "fatal" | "governance_denied" | "hook_failed"
  | "provider_failure" | "timeout" | "user_interrupt" | "outcome_unknown"

export interface Result {
  content: string
  isError: boolean
  errorKind?: ErrorKind
  /** Says that `content` is JSON. The host clears the flag if `content` is not valid JSON. */
  isJSON?: boolean
  attachments?: Attachment[]
}

export interface Attachment {
  mediaType: string
  data: Uint8Array
}

/** One use of a tool, with the arguments that the host has repaired and validated. */
export interface Call {
  readonly id: string
  readonly name: string
  readonly arguments: any
}

/** A hook edits its event in place and returns nothing. If it throws it has failed: the host skips it or blocks. */
export type Hook<Event, Config = any> = (ev: Event, ctx: Context<Config>) => void | Promise<void>

export interface Hooks<Config = any> {
  "agent/pre-step"?: Hook<PreStep, Config>
  "system-prompt/assemble"?: Hook<SystemPrompt, Config>
  "agent/message-window"?: Hook<MessageWindow, Config>
  "agent/tool-exposure"?: Hook<ToolExposure, Config>
  "tools/pre-execute"?: Hook<PreExecute, Config>
  "tools/post-execute"?: Hook<PostExecute, Config>
  "agent/step-continuation"?: Hook<StepContinuation, Config>
}

/** This event comes before each step of a run. A hook may edit the inputs or reject the step, but not lift a rejection. */
export interface PreStep {
  /** The inputs are about to join the history as the user's messages. */
  inputs: string[]
  readonly rejected: boolean
  readonly reason?: string
  /** Ends the run as blocked. The first rejection stands. */
  reject(reason: string): void
}

/** A step's system prompt. A hook may add, edit, drop and reorder sections, whose names must differ. */
export interface SystemPrompt {
  sections: { name: string; text: string }[]
  /** Replaces the text of a section, or adds the section at the end. */
  set(name: string, text: string): void
}

/** The messages of one request. A hook may add, edit and drop them, but not part a call from its result. */
export interface MessageWindow {
  messages: Message[]
}

export interface Message {
  /** The id lets the host restore what a hook cannot see. Keep it in a message that you edit, and leave it out of one that you add. */
  id?: string
  role: "user" | "assistant" | "tool"
  text?: string
  calls?: Call[]
  callId?: string
  /** A result's attachments come without their data. They reach the model if the result keeps all of them. */
  result?: Result
}

/** The tools to show the model. A hook may hide and reword them, but not add one. */
export interface ToolExposure {
  tools: ExposedTool[]
  /** Removes the tools that `test` accepts. They cannot then be called. */
  hide(test: (tool: ExposedTool) => boolean): void
}

export interface ExposedTool {
  readonly name: string
  description: string
  readonly readOnly?: boolean
}

/** This event comes before a tool runs. A hook may deny the call, but not change it or lift a denial. */
export interface PreExecute {
  readonly call: Call
  /** True if the call's tool has no effects. */
  readonly readOnly?: boolean
  readonly denied: boolean
  readonly reason?: string
  /** Refuses the call and tells the caller why. The first denial stands. */
  deny(reason: string): void
}

/** This event comes after a tool has run. A hook may edit the result or make it an error, but not make an error a success. */
export interface PostExecute {
  readonly call: Call
  result: Result
}

/** This event comes after each step. A hook may make the run go on or stop, within the run's budgets. */
export interface StepContinuation {
  continue: boolean
  /** The message becomes an input of the next step, if the run continues. */
  message?: string
  /** What the model said in this step, and the names of what it called. */
  readonly text: string
  readonly tools: readonly string[]
}

export interface StartContext<Config = any> {
  /** The package's `config` in the composition, or `{}`. Each call has its own copy. */
  readonly config: Config
  readonly log: Logger
  /** The signal aborts when the host gives up on the call. */
  readonly signal: AbortSignal
}

/** A context belongs to one call. Once the call has ended, the context's bindings fail as "unavailable". */
export interface Context<Config = any> extends StartContext<Config> {
  readonly origin: Origin
  /** Makes a result to return, for attachments or an error with no throw. */
  result(fields: Partial<Result>): Result
  /** Makes an error to throw when repeating the call will not help. */
  fatal(message: string): Error
  /** Tells the caller how far the tool has got, and renews the call's deadline up to `limits.maxDeadline`. It needs no permission. */
  progress(done: number, total?: number, message?: string): Promise<void>

  /** Lists what the manifest's permissions ask for, and whether the package has it now. */
  bindings(): Promise<{ name: string; available: boolean; reason?: string }[]>
  readonly workspace: Workspace
  /** Has the host make a request, within the `http` grant. Bodies are whole, up to 16 MiB. */
  fetch(url: string | URL, init?: FetchOptions): Promise<FetchResponse>
  /** Connects to a "HOST:PORT" of the `tcp` grant. The connection may outlive the call. */
  connect(address: string): Promise<Connection>
  /** Gives the value of a secret that the `secrets` grant names. */
  secret(name: string): Promise<string>
  readonly store: Store
  readonly tools: Tools
  /** Asks the composition's model, which sees nothing else and has no tools. */
  complete(prompt: string | { system?: string; text: string; maxTokens?: number }): Promise<Completion>
  /** Sends the user a message of up to 4 KiB. */
  notify(message: string): Promise<void>
  readonly schedule: Schedule
  readonly commands: Commands
}

export interface Origin {
  session: string
  run: string
  runType: "chat" | "automation" | "subagent"
  /** The role of a sub-agent, and otherwise empty. */
  role: string
  /** Counts an agent's steps from 1. It is 0 outside the agent loop. */
  step: number
  generation: string
  /** The call is made ahead of a script that the model is still writing. */
  speculative: boolean
  /** A script, a tool or a hook made the call, and takes the result for data: do not cut it or add notes. */
  nested: boolean
}

/** A logger's records appear in the host's log, under the package's id. */
export type Logger = Record<"debug" | "info" | "warn" | "error", (message: string, fields?: object) => void>

export type Signal = AbortSignal

/** What a binding rejects with. */
export interface BindingError extends Error {
  name: "BindingError"
  /**
   * "unavailable": not granted, or the call has ended. "denied": beyond the grant, or an effect in a
   * read-only call. "conflict": changed since it was read.
   */
  code: "unavailable" | "denied" | "conflict" | "not_found" | "failed"
}

/** A string stands for its UTF-8, except in a file that has another encoding. */
export type Data = string | ArrayBuffer | ArrayBufferView

/** Paths are relative to the first granted folder; "@2/name" is in the second, and so on. */
export interface Workspace {
  /**
   * Decodes a file by its byte order mark, which is left out, or else by `encoding`, such as "windows-1252".
   * The default is UTF-8. It fails if the file is not text in that encoding.
   */
  readText(path: string, options?: { encoding?: string }): Promise<string>
  /** Reads the whole file, or up to `length` bytes from `offset`. */
  readBytes(path: string, range?: { offset?: number; length?: number }): Promise<Uint8Array>
  /** Lists a folder by name, without what the package may not read. */
  list(path?: string): Promise<FileInfo[]>
  stat(path: string): Promise<FileInfo>
  /** Creates or replaces a file at once, and makes the folders above it. A string keeps the file's byte order mark. */
  write(path: string, data: Data, condition?: Condition): Promise<void>
  /** Deletes a file, a link or an empty folder. */
  remove(path: string, condition?: Condition): Promise<void>
  roots(): Promise<{ name: string; folder: string; writable: boolean }[]>
}

export interface Condition {
  /** The change fails as "conflict" unless the file still holds this data. With `null`, the file must not exist. */
  was?: Data | null
  /** How strings are stored in a file with no byte order mark, as for `readText`. */
  encoding?: string
}

export interface FileInfo {
  name: string
  type: "file" | "directory" | "symlink" | "other"
  size: number
  modified: Date
}

export interface FetchOptions {
  method?: string
  headers?: Headers | Record<string, string> | Iterable<readonly [string, string]>
  body?: Data | null
  /** Redirects are followed by default. The host checks each redirect. */
  redirect?: "follow" | "manual" | "error"
  /** Cancels the request, which then rejects with the signal's reason. A request also ends with its call. */
  signal?: AbortSignal | null
}

export interface FetchResponse {
  readonly ok: boolean
  readonly status: number
  readonly statusText: string
  /** Where the last redirect led. */
  readonly url: string
  readonly headers: Headers
  /** Decodes by the byte order mark or the declared charset, or else as UTF-8. It fails if the body is invalid in that encoding. */
  text(): Promise<string>
  json(): Promise<any>
  bytes(): Promise<Uint8Array>
  arrayBuffer(): Promise<ArrayBuffer>
}

/** Reads are served in the order they were asked for, and so are writes. */
export interface Connection {
  /** Gives the next bytes, or `null` once the peer has no more. */
  read(): Promise<Uint8Array | null>
  write(data: Data): Promise<void>
  /** Tells the peer that nothing more will be sent. */
  closeWrite(): Promise<void>
  close(): Promise<void>
}

/** The package's own durable memory. Values are bytes, so use JSON.stringify for others. */
export interface Store {
  /** Gives the value as text, or `undefined` if the key has none. It fails if the value is not UTF-8. */
  get(key: string): Promise<string | undefined>
  getBytes(key: string): Promise<Uint8Array | undefined>
  set(key: string, value: Data): Promise<void>
  delete(key: string): Promise<void>
  /** Fails as "conflict" unless the key still has `was`. Here `undefined` is no value: it creates or deletes. */
  swap(key: string, was: Data | undefined, value: Data | undefined): Promise<void>
  /** Gives the entries whose keys start with `prefix`, in byte order. Only `bytes` is exact for what is not UTF-8. */
  list(prefix?: string): Promise<{ key: string; value: string; bytes: Uint8Array }[]>
}

export interface Tools {
  /** Lists the tools that `call` can reach now. */
  list(): Promise<(ToolDescriptor & { name: string })[]>
  /** Calls a tool through the host's whole pipeline. A denial or a failure of the tool is a result. */
  call(name: string, input?: object): Promise<Result>
}

export interface Completion {
  text: string
  /** The reply reached the bound on its length. */
  cutOff: boolean
  refused: boolean
  tokens: number
}

export interface Schedule {
  /** Has the host call one of the package's own tools later, as an automation. */
  add(tool: string, input: object, when: When): Promise<ScheduledCall>
  /** Lists the pending calls, the soonest first. */
  list(): Promise<ScheduledCall[]>
  cancel(id: string): Promise<void>
}

/** Set one field, or `everyMs` with `at` or `afterMs` for its first time. */
export interface When {
  at?: Date
  afterMs?: number
  /** The interval must be at least a minute. */
  everyMs?: number
  /** A cron expression has five fields, as in "0 9 * * MON-FRI", or is a name such as "@daily". */
  cron?: string
}

export interface ScheduledCall {
  id: string
  tool: string
  input: any
  next: Date
  everyMs?: number
  cron?: string
}

export interface Commands {
  /** Lists the commands that the composition grants. */
  list(): Promise<Command[]>
  /** Runs a granted command, confined. No shell reads `args`. A command that fails or overruns resolves too. */
  run(name: string, args?: string[]): Promise<CommandResult>
}

export interface Command {
  name: string
  argv: string[]
  /** The package may add arguments after `argv`. */
  takesArgs: boolean
  deadlineMs: number
}

export interface CommandResult {
  /** The exit code is -1 if the host ended the command, and `stopped` then says why. */
  exitCode: number
  stopped?: string
  /** Standard output and standard error together, with secrets masked. */
  output: string
  /** The bytes that are left out of the middle of a long output. */
  omitted: number
}

// Globals. There is no require, process, fetch, Intl, eval or function constructor.

declare global {
  var console: Record<"log" | "debug" | "info" | "warn" | "error", (...values: unknown[]) => void>
  function setTimeout<A extends unknown[]>(callback: (...args: A) => void, ms?: number, ...args: A): number
  function setInterval<A extends unknown[]>(callback: (...args: A) => void, ms?: number, ...args: A): number
  function clearTimeout(id: number | undefined): void
  function clearInterval(id: number | undefined): void
  function queueMicrotask(callback: () => void): void
  function structuredClone<T>(value: T): T
  function atob(base64: string): string
  function btoa(binary: string): string
  var crypto: {
    /** Fills an array of integers, of up to 65,536 bytes. */
    getRandomValues<T extends ArrayBufferView>(array: T): T
    randomUUID(): `${string}-${string}-${string}-${string}-${string}`
  }

  class AbortController {
    readonly signal: AbortSignal
    abort(reason?: unknown): void
  }
  class AbortSignal {
    private constructor()
    static abort(reason?: unknown): AbortSignal
    static timeout(ms: number): AbortSignal
    static any(signals: Iterable<AbortSignal>): AbortSignal
    readonly aborted: boolean
    readonly reason: any
    onabort: ((event: { type: "abort"; target: AbortSignal }) => void) | null
    throwIfAborted(): void
    addEventListener(type: "abort", listener: NonNullable<AbortSignal["onabort"]>, options?: { once?: boolean; signal?: AbortSignal }): void
    removeEventListener(type: "abort", listener: NonNullable<AbortSignal["onabort"]>): void
  }
  class Headers {
    constructor(init?: Record<string, string> | Iterable<readonly [string, string]>)
    get(name: string): string | null
    getSetCookie(): string[]
    has(name: string): boolean
    set(name: string, value: string): void
    append(name: string, value: string): void
    delete(name: string): void
    forEach(visit: (value: string, name: string, headers: Headers) => void): void
    keys(): IterableIterator<string>
    values(): IterableIterator<string>
    entries(): IterableIterator<[string, string]>
    [Symbol.iterator](): IterableIterator<[string, string]>
  }
  class TextEncoder {
    encode(text?: string): Uint8Array
  }
  class TextDecoder {
    constructor(label?: "utf-8", options?: { fatal?: boolean })
    decode(data?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string
  }
  class URL {
    constructor(url: string, base?: string | URL)
    href: string
    protocol: string
    host: string
    hostname: string
    port: string
    pathname: string
    search: string
    hash: string
    readonly origin: string
    readonly searchParams: URLSearchParams
  }
  class URLSearchParams {
    constructor(init?: string | Record<string, string> | [string, string][])
    get(name: string): string | null
    getAll(name: string): string[]
    has(name: string): boolean
    set(name: string, value: string): void
    append(name: string, value: string): void
    delete(name: string): void
    [Symbol.iterator](): Iterator<[string, string]>
  }
}
