// Folds a log into the rows of its timeline. It knows nothing of the page.

/** The events that are a row of the conversation by themselves. */
const notes = new Set([
  "session.resumed", "session.passed", "session.moved", "model.failed", "answer.rejected", "compaction.completed", "rewind.applied", "cancel.requested", "run.finished",
  "output.published", "workflow.started", "workflow.phase", "workflow.logged", "workflow.finished", "source.pulled",
]);

const encoder = new TextEncoder();

export class Story {
  /** The conversation. @type {Row[]} */
  rows = [];
  /** A row for each event. @type {EventRow[]} */
  raw = [];
  /** The row of the conversation that shows an event, if any does. @type {Map<number, Row>} */
  rowOf = new Map();
  /** The reply that is being written. @type {DraftRow | undefined} */
  draft;
  last = 0;
  /** The calls of the latest reply, or of a workflow. @type {Map<number, CallRow>} */
  #calls = new Map();
  /** The call that was asked about or is changing files. @type {CallRow | undefined} */
  #busy;
  #owned = false;
  /** The events that a fork inherits, from which a rewind counts. */
  #base = 0;

  /** @param {LogEvent} event */
  add(event) {
    if (event.seq <= this.last) return;
    const base = { seq: (this.last = event.seq), time: event.time, version: 0 };
    this.raw.push({ ...base, kind: "raw", event });
    if (notes.has(event.type)) this.#push({ ...base, kind: "note", event });
    switch (event.type) {
      case "session.started":
        this.#base = event.data.fork?.seq ?? 0;
        break;
      case "session.claimed":
        if (this.#owned) this.#push({ ...base, kind: "note", event, takeover: true });
        this.draft = undefined;
        this.#owned = true;
        break;
      case "session.released":
        this.#owned = false;
        break;
      case "message.user":
        this.#push({ ...base, kind: "said", event });
        this.#moveWaitingCallsToEnd();
        break;
      case "model.requested":
        this.draft = { ...base, kind: "draft", text: "", thinking: "", progress: "", bytes: 0 };
        break;
      case "model.failed":
      case "compaction.completed":
      case "run.finished":
        this.draft = undefined;
        break;
      case "message.assistant":
        this.#reply(base, event);
        break;
      case "workflow.called": {
        const { call, kind, label, prompt, name } = event.data;
        this.#open({ ...base, kind: "call", index: call, tool: kind, arguments: { ...(label || name ? { name: label ?? name } : {}), ...(prompt ? { prompt } : {}) } });
        break;
      }
      case "workflow.returned":
        this.#change(event, this.#calls.get(event.data.call), { returned: event, child: event.data.child });
        break;
      case "child.started":
        this.#change(event, this.#calls.get(event.data.call), { started: true, child: event.data.child });
        break;
      case "tool.started":
        this.#change(event, this.#calls.get(event.data.call), { started: true });
        break;
      case "tool.finished":
        // A fork has the results of calls that it inherits.
        if (!this.#calls.has(event.data.call)) this.#open({ ...base, kind: "call", index: event.data.call, tool: event.data.tool, arguments: {} });
        this.#change(event, this.#calls.get(event.data.call), { finished: event, asked: false, ...(event.data.diff?.files?.length ? { open: true } : {}) });
        break;
      case "approval.requested":
        this.#change(event, (this.#busy = this.#calls.get(event.data.call)), { asked: true });
        break;
      case "approval.decided":
        if (this.#busy?.asked) this.#change(event, this.#busy, { decided: event, asked: false });
        break;
      case "checkpoint.prepared":
        this.#change(event, (this.#busy = /files|tree/.test(event.data.tracking) ? this.#calls.get(event.data.call ?? 0) : undefined), {});
        break;
      case "checkpoint.staged":
        this.#change(event, this.#busy, { changes: true });
        break;
      case "rewind.applied":
        for (const row of this.rows) {
          if (event.data.conversation && row.seq + this.#base > event.data.conversation && row.seq < event.seq) Object.assign(row, { rewound: true, version: row.version + 1 });
        }
    }
  }

  /** @param {Piece} piece */
  write({ request, kind, offset, text }) {
    const draft = this.draft;
    if (!draft || (kind !== "progress" && request !== draft.seq)) return;
    if (kind === "text") {
      // What came before the page did, or was lost, comes with the stored reply.
      draft.text += (offset === draft.bytes ? "" : " … ") + text;
      draft.bytes = offset + encoder.encode(text).length;
    } else if (kind === "thinking") draft.thinking += text;
    else draft.progress = text;
    draft.version++;
  }

  /** Puts a whole event in place of its clipped copy. @param {LogEvent} clipped @param {LogEvent} whole */
  complete(clipped, whole) {
    Object.assign(clipped, whole, { clipped: false });
    for (const row of this.rows) {
      if (row.kind === "call" && row.reply === clipped) row.arguments = callsOf(row.reply)[row.index].arguments;
      if (row.seq === whole.seq || row === this.rowOf.get(whole.seq)) row.version++;
    }
    for (const row of this.raw) if (row.event === clipped) row.version++;
  }

  /** @param {RowBase} base @param {EventOf<"message.assistant">} event */
  #reply(base, event) {
    this.draft = undefined;
    this.#calls = new Map();
    const calls = callsOf(event);
    if (!calls.length || event.data.blocks?.some((block) => block.text?.trim())) this.#push({ ...base, kind: "said", event });
    calls.forEach((block, index) => this.#open({ ...base, kind: "call", index, tool: block.tool ?? "", arguments: block.arguments, reply: event }));
  }

  /** A call's row also shows its result, so one that has not started belongs after a message that arrives meanwhile. */
  #moveWaitingCallsToEnd() {
    for (const row of this.#calls.values()) {
      if (row.started || row.finished) continue;
      this.rows.splice(this.rows.lastIndexOf(row), 1);
      this.rows.push(row);
    }
  }

  /** @param {Row} row */
  #push(row) {
    this.rows.push(row);
    if (!this.rowOf.has(row.seq)) this.rowOf.set(row.seq, row);
  }

  /** @param {CallRow} row */
  #open(row) {
    this.#calls.set(row.index, row);
    this.#push(row);
  }

  /** @param {LogEvent} event @param {CallRow | undefined} row @param {Partial<CallRow>} change */
  #change(event, row, change) {
    if (row) this.rowOf.set(event.seq, Object.assign(row, change, { version: row.version + 1 }));
  }
}

/** @param {EventOf<"message.assistant">} reply */
const callsOf = (reply) => (reply.data.blocks ?? []).filter((block) => block.kind === "call");

/** Reports whether a row holds a text, which is in lower case. @param {Row} row @param {string} text */
export function holds(row, text) {
  if (row.kind === "draft") return false;
  const parts = row.kind === "call" ? [row.tool, row.arguments, row.finished?.data.output, row.returned?.data.value] : row.kind === "raw" ? [row.event.type, row.event.data] : [row.event.data];
  return JSON.stringify(parts).toLowerCase().includes(JSON.stringify(text).slice(1, -1));
}
