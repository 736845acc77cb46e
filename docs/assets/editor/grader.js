// The page's side of the worker: starts it, hands it one call at a time, and ends it if it must.
import { GRACE_SECONDS, MEMORY_BYTES, STEP_SECONDS } from "./limits.js";

const OUT_OF_MEMORY = `It ran out of memory: a file may use ${MEMORY_BYTES / 2 ** 30} GiB in the browser.`;
const ended = (status, code, message) =>
  ({ status, passed: false, ended: true, findings: [{ code, message, line: null, severity: "error", see: null }] });

export class Grader {
  // `listener` may have loading(done, total) and ready().
  constructor(listener = {}) {
    this.listener = listener;
    this.waiting = [];
  }

  // Loads the runtime. It runs none of the reader's code.
  warm() {
    if (this.worker) return;
    this.ready = false;
    this.worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    this.worker.onmessage = ({ data }) => this[`on_${data.type}`](data);
    this.worker.onerror = (event) => this.on_broken({ why: event.message ?? "its script did not load" });
  }

  // Calls a Python function such as "worker.check": see browser/bridge.py. Each of its steps may take
  // `seconds`. `on` may have printed(text, title), and a listener for whatever else the function
  // tells, such as doing(what) and failed(verdict).
  //
  // Resolves to its answer; to null if it is stopped; or to a verdict that says what else became of
  // it. `ended` is set if the file ran into a limit of the worker's, and so should not be run again.
  call(name, args, { seconds = STEP_SECONDS, on = {} } = {}) {
    return new Promise((resolve) => {
      this.waiting.push({ request: { name, args, seconds }, on, resolve });
      this.warm();
      this.dispatch();
    });
  }

  stop() {
    for (const { resolve } of this.waiting.splice(0)) resolve(null);
    if (!this.ready) this.discard();
    else if (this.job) this.giveUp(null);
  }

  dispatch() {
    if (this.job || !this.ready || !this.waiting.length) return;
    this.job = this.waiting.shift();
    this.on_told({ kind: "doing", facts: "while the file was loading" });
    this.worker.postMessage(this.job.request);
  }

  finish(answer) {
    clearTimeout(this.watchdog);
    this.job?.resolve(answer);
    this.job = null;
    this.dispatch();
  }

  discard() {
    if (this.worker) this.worker.onmessage = this.worker.onerror = null;
    this.worker?.terminate();
    this.worker = null;
    this.ready = false;
  }

  restart() {
    this.discard();
    this.warm();
  }

  // Once the file has failed, that verdict stands, whatever ends the search for its cause.
  giveUp(answer) {
    this.restart();
    this.finish(this.job?.certain ? { ...this.job.certain, ended: true } : answer);
  }

  // For code that the worker's own alarm cannot stop, such as one long call into NumPy.
  watch(seconds) {
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(() => {
      this.abandon("timeout", `it was still running after ${seconds} s. Is a loop endless?`);
    }, 1000 * (seconds + GRACE_SECONDS));
  }

  abandon(code, message) {
    const { doing, searching } = this.job ?? {};
    if (searching) this.giveUp(ended(2, "cannot-judge", "the grader broke down while it tried edited copies of the file."));
    else this.giveUp(ended(1, code, `${message}\nIt happened ${doing}.`));
  }

  on_loading({ done, total }) {
    this.listener.loading?.(done, total);
  }

  on_ready({ triton }) {
    Object.assign(this, { ready: true, triton });
    this.listener.ready?.();
    this.dispatch();
  }

  on_told({ kind, facts }) {
    const { job } = this;
    if (kind === "doing") {
      job.doing = facts;
      this.watch(job.request.seconds);
    } else if (kind === "failed") job.certain = facts;
    else if (kind === "searching") job.searching = facts;
    job.on[kind]?.(facts);
  }

  on_printed({ text, title }) {
    this.job?.on.printed?.(text, title);
  }

  on_answer({ answer, hungry, starved }) {
    const error = answer.findings?.find(({ severity }) => severity === "error");
    if (hungry && error) error.message += `\n${OUT_OF_MEMORY}`;
    if (starved) this.restart(); // WebAssembly never gives memory back
    this.finish(hungry ? { ...answer, ended: true } : answer);
  }

  on_broken({ why, hungry }) {
    const reason = why.trim().split("\n").pop().slice(0, 300);
    if (this.ready) return this.abandon("crash", hungry ? OUT_OF_MEMORY : `Python itself stopped: ${reason}`);
    this.discard();
    this.listener.ready?.();
    const message = `the grader could not be loaded: ${reason}\nPress the button again to retry. Download saves your file.`;
    for (const { resolve } of this.waiting.splice(0)) resolve(ended(2, "cannot-judge", message));
  }
}
