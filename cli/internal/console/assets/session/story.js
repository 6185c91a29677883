// Puts the items of a timeline, which the server sends with each event, into rows. It knows nothing of the page.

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

  /** @param {LogEvent} event */
  add(event) {
    if (event.seq <= this.last) return;
    const base = { seq: (this.last = event.seq), time: event.time, version: 0 };
    this.raw.push({ ...base, kind: "raw", event });
    for (const item of event.items ?? []) this.#show(base, item, event);
  }

  /** @param {RowBase} base @param {Item} item @param {LogEvent} event */
  #show(base, item, event) {
    switch (item.kind) {
      case "note":
      case "phase":
      case "log":
      case "end":
        return this.#push({ ...base, kind: "note", event, item });
      case "prompt":
        this.#push({ ...base, kind: "said", event });
        return this.#moveWaitingCallsToEnd();
      case "draft_start":
        this.draft = { ...base, kind: "draft", text: "", thinking: "", progress: "", bytes: 0 };
        return;
      case "draft_end":
        this.draft = undefined;
        return;
      case "reply":
        return this.#reply(base, /** @type {EventOf<"message.assistant">} */ (event));
      case "proposal": {
        const reply = item.arguments ? undefined : /** @type {EventOf<"message.assistant">} */ (event);
        return this.#open({ ...base, kind: "call", index: item.call, tool: item.tool ?? "", arguments: reply ? callsOf(reply)[item.call].arguments : item.arguments, reply });
      }
      case "question":
        return this.#change(event, item, { asked: true });
      case "answer":
        return this.#change(event, item, { decided: /** @type {EventOf<"approval.decided">} */ (event), asked: false });
      case "start":
        return this.#change(event, item, { started: true, ...(item.child ? { child: item.child } : {}) });
      case "change":
        return this.#change(event, item, { changes: true });
      case "result": {
        const finished = /** @type {EventOf<"tool.finished">} */ (event);
        // A fork has the results of calls that it inherits.
        if (!this.#calls.has(item.call)) this.#open({ ...base, kind: "call", index: item.call, tool: item.tool ?? "", arguments: {} });
        return this.#change(event, item, { finished, asked: false, ...(finished.data.diff?.files?.length ? { open: true } : {}) });
      }
      case "return":
        return this.#change(event, item, { returned: /** @type {EventOf<"workflow.returned">} */ (event), child: item.child });
      case "rewind":
        for (const row of this.rows) {
          if (row.seq > (item.after ?? 0) && row.seq < event.seq) Object.assign(row, { rewound: true, version: row.version + 1 });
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
    this.#calls = new Map();
    if (!callsOf(event).length || event.data.blocks?.some((block) => block.text?.trim())) this.#push({ ...base, kind: "said", event });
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

  /** @param {LogEvent} event @param {CallItem} item @param {Partial<CallRow>} change */
  #change(event, item, change) {
    const row = this.#calls.get(item.call);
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
