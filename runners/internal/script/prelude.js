// The globals of a workflow script. The value of this file is the function by which the engine drives the script.
(() => {
  "use strict"
  const { hostEmit, hostRandom, Date: RealDate, Error, Promise, ArrayBuffer } = globalThis
  const { parse, stringify } = JSON
  const maxItems = 4096

  const waiting = new Map()
  let calls = 0
  let currentPhase
  let now, began, total, spent
  // "waiting", "failed", or the result as JSON.
  let state = "waiting"
  let failure

  // What would show the garbage collector, another thread or the host.
  for (const name of ["hostEmit", "hostRandom", "WeakRef", "FinalizationRegistry", "Atomics", "SharedArrayBuffer"]) {
    delete globalThis[name]
  }

  function Date(...parts) {
    if (!new.target) return new RealDate(now).toString()
    return Reflect.construct(RealDate, parts.length ? parts : [now], new.target)
  }
  Object.assign(Date, { prototype: RealDate.prototype, parse: RealDate.parse, UTC: RealDate.UTC, now: () => now })
  RealDate.prototype.constructor = Date
  Math.random = () => hostRandom()

  const isText = (value) => typeof value === "string" && value.trim() !== ""
  const isRecord = (value) => kindOf(value) === "an object"

  function kindOf(value) {
    if (value === null || value === undefined) return String(value)
    if (typeof value === "string" && !isText(value)) return "an empty string"
    if (typeof value !== "object") return `a ${typeof value}`
    if (Array.isArray(value)) return "an array"
    if (value instanceof Promise) return "a promise"
    return value instanceof Map ? "a Map" : value instanceof Set ? "a Set" : "an object"
  }

  function expect(ok, value, what, wanted) {
    if (!ok) throw new TypeError(`${what} must be ${wanted}, not ${kindOf(value)}`)
  }

  // What JSON.stringify would drop, empty or refuse.
  const remedies = {
    "a promise": "await it",
    "a function": "call it",
    "a Map": "use Object.fromEntries()",
    "a Set": "spread it into an array",
    "a bigint": "use Number() or String()",
    "a symbol": "use a string",
  }

  function encode(value, what) {
    try {
      return stringify(value, (key, part) => {
        const kind = kindOf(part)
        if (remedies[kind]) throw new TypeError(`${key ? `"${key}"` : "it"} is ${kind}; ${remedies[kind]}`)
        return part
      })
    } catch (error) {
      if (error instanceof TypeError) error.message = `${what} is not JSON: ${error.message}`
      throw error
    }
  }

  const sorted = (_, value) =>
    isRecord(value) ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]])) : value

  function call(fields) {
    // Made now, so that a refusal by the host points at the call.
    const error = new Error()
    const message = stringify({ call: { index: calls, phase: currentPhase, ...fields } })
    const outcome = Promise.withResolvers()
    hostEmit(message, error.stack)
    waiting.set(calls++, { outcome, error })
    return outcome.promise
  }

  const note = (kind, text) => void hostEmit(stringify({ note: { kind, text } }), new Error().stack)

  const optionNames = ["label", "phase", "schema", "model", "agentType", "isolation"]

  function agent(prompt, options) {
    expect(isText(prompt), prompt, "agent(): the prompt", "a string with some text")
    expect(isRecord(options ?? {}), options, "agent(): the options", 'an object, such as { label: "review" }')
    const fields = { kind: "agent", prompt }
    for (const [name, value] of Object.entries(options ?? {})) {
      if (value === undefined) continue
      if (!optionNames.includes(name)) {
        throw new TypeError(`agent(): there is no option "${name}"; use ${optionNames.join(", ")}`)
      }
      if (value === null || value === "") continue
      if (name === "schema") {
        expect(isRecord(value), value, "agent(): schema", "a JSON Schema object")
        fields.schema = parse(encode(value, "agent(): schema"))
        continue
      }
      expect(typeof value === "string", value, `agent(): ${name}`, "a string")
      if (name === "isolation" && value !== "worktree") {
        throw new TypeError(`agent(): isolation must be "worktree" or left out, not ${stringify(value)}`)
      }
      fields[name] = value
    }
    return call(fields)
  }

  function workflow(ref, args) {
    const byPath = isRecord(ref) && isText(ref.scriptPath) &&
      Object.keys(ref).every((key) => key === "scriptPath" || ref[key] === undefined)
    if (!byPath && !isText(ref)) {
      throw new TypeError('workflow(): the first argument must be a name or { scriptPath: "file.js" }; args come second')
    }
    const target = byPath ? { scriptPath: ref.scriptPath } : { name: ref }
    const json = encode(args, "workflow(): args")
    return call({ kind: "workflow", ...target, args: json && parse(json, sorted) })
  }

  function items(list, caller) {
    expect(Array.isArray(list), list, `${caller}: the first argument`, "an array")
    if (list.length > maxItems) {
      throw new RangeError(`${caller}: ${list.length} items are over the limit of ${maxItems}; work in batches`)
    }
    return Array.from(list)
  }

  function parallel(list) {
    const thunks = items(list, "parallel()")
    thunks.forEach((thunk, i) =>
      expect(typeof thunk === "function", thunk, `parallel(): item ${i}`, "a function, such as () => agent(…)"))
    return Promise.all(thunks.map((thunk) => thunk()))
  }

  function pipeline(list, ...stages) {
    const inputs = items(list, "pipeline()")
    stages.forEach((stage, i) =>
      expect(typeof stage === "function", stage, `pipeline(): stage ${i + 1}`, "a function, such as (item) => agent(…)"))
    return Promise.all(inputs.map(async (item, index) => {
      let value = item
      for (const stage of stages) value = await stage(value, item, index)
      return value
    }))
  }

  function phase(title) {
    expect(isText(title), title, "phase(): the title", "a string with some text")
    currentPhase = title
    note("phase", title)
  }

  function show(value) {
    if (typeof value !== "object" || value instanceof Error) return String(value)
    try {
      return encode(value, "")
    } catch {
      return Object.prototype.toString.call(value)
    }
  }

  const log = (...values) => note("log", values.map(show).join(" "))

  Object.assign(globalThis, {
    Date, agent, workflow, parallel, pipeline, phase, log,
    console: { log, info: log, warn: log, error: log, debug: log },
    performance: { now: () => now - began, get timeOrigin() { return began } },
    budget: Object.freeze({
      get total() { return total },
      spent: () => spent,
      remaining: () => (total === null ? Infinity : Math.max(0, total - spent)),
    }),
  })

  const commands = {
    async start(json, script) {
      try {
        const world = parse(json)
        now = began = world.now
        total = world.budget || null
        spent = world.spent
        globalThis.args = world.args
        state = encode(await script(), "the script's result") ?? "null"
      } catch (error) {
        failure = error
        state = "failed"
      }
    },
    deliver(json) {
      const result = parse(json)
      const { outcome, error } = waiting.get(result.index)
      waiting.delete(result.index)
      now = result.now ?? now
      spent = result.spent
      if (result.throw === undefined) return outcome.resolve(result.value ?? null)
      error.message = result.throw
      outcome.reject(error)
    },
    state: () => state,
    failure: () => state === "failed" &&
      stringify({ __proto__: null, text: show(failure), stack: failure instanceof Error ? String(failure.stack) : "" }),
    allocate: (bytes) => new ArrayBuffer(bytes),
  }
  // Anything but a string would be converted for the host, by code that the script can replace.
  return (name, ...args) => {
    const value = commands[name](...args)
    return typeof value === "string" ? value : undefined
  }
})()
