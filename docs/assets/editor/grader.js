// The page's side of the worker: starts it, hands it one file at a time, and ends it if it must.
import { GRACE_SECONDS, MEMORY_BYTES, PICTURE_SECONDS, SEARCH_SECONDS, STEP_SECONDS } from "./limits.js";

const OUT_OF_MEMORY = `It ran out of memory: a check may use ${MEMORY_BYTES / 2 ** 30} GiB in the browser.`;
const ended = (status, code, message) =>
  ({ status, passed: false, findings: [{ code, message, line: null, severity: "error", see: null }] });

export class Grader {
  // `listener` may have loading(done, total), ready(), doing(what), printed(text), failed(verdict)
  // and picture(facts).
  constructor(listener = {}) {
    this.listener = listener;
  }

  // Loads the runtime. It runs none of the reader's code.
  warm() {
    if (this.worker) return;
    this.ready = this.busy = false;
    this.worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    this.worker.onmessage = ({ data }) => this[`on_${data.type}`](data);
    this.worker.onerror = (event) => this.on_broken({ why: event.message ?? "its script did not load" });
  }

  // Resolves to the verdict of `katas check --json` with its exit `status`, or to null if stopped.
  check(slug, source, { picture = true, search = SEARCH_SECONDS } = {}) {
    return new Promise((resolve) => {
      this.job = { resolve, request: { slug, source, picture, search }, doing: null };
      this.warm();
      this.dispatch();
    });
  }

  stop() {
    if (this.ready) this.restart();
    else this.discard();
    this.finish(this.job?.certain ?? null);
  }

  dispatch() {
    if (!this.job || !this.ready || this.busy) return;
    this.busy = true;
    this.on_doing({ what: "while the file was loading" });
    this.worker.postMessage(this.job.request);
  }

  finish(verdict) {
    this.job?.resolve(verdict);
    this.job = null;
  }

  discard() {
    clearTimeout(this.watchdog);
    if (this.worker) this.worker.onmessage = this.worker.onerror = null;
    this.worker?.terminate();
    this.worker = null;
    this.ready = false;
  }

  restart() {
    this.discard();
    this.warm();
  }

  // For code that the worker's own alarm cannot stop, such as one long call into NumPy.
  watch(seconds) {
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(() => {
      this.abandon("timeout", `it was still running after ${seconds} s. Is a loop endless?`);
    }, 1000 * (seconds + GRACE_SECONDS));
  }

  abandon(code, message) {
    this.restart();
    if (this.job?.doing) this.finish(this.job.certain ?? ended(1, code, `${message}\nIt happened ${this.job.doing}.`));
    else if (!this.job) this.listener.picture?.({ why_not: message });
  }

  on_loading({ done, total }) {
    this.listener.loading?.(done, total);
  }

  on_ready({ triton }) {
    Object.assign(this, { ready: true, triton });
    this.listener.ready?.();
    this.dispatch();
  }

  on_doing({ what }) {
    this.job.doing = what;
    this.watch(STEP_SECONDS);
    this.listener.doing?.(what);
  }

  // The file has failed, and the search for the cause goes on. Whatever ends that, this verdict stands.
  on_failed({ verdict }) {
    this.job.certain = verdict;
    this.listener.failed?.(verdict);
  }

  on_printed({ text }) {
    this.listener.printed?.(text);
  }

  on_verdict({ verdict, drawing, hungry }) {
    const error = verdict.findings.find(({ severity }) => severity === "error");
    if (hungry && error) error.message += `\n${OUT_OF_MEMORY}`;
    this.watch(PICTURE_SECONDS);
    this.finish({ ...verdict, drawing });
  }

  on_picture(facts) {
    if (!this.job) this.listener.picture?.(facts);
  }

  on_idle({ starved }) {
    clearTimeout(this.watchdog);
    this.busy = false;
    if (starved) this.restart(); // WebAssembly never gives memory back
    this.dispatch();
  }

  on_broken({ why, starved }) {
    const reason = why.trim().split("\n").pop().slice(0, 300);
    if (this.ready) return this.abandon("crash", starved ? OUT_OF_MEMORY : `Python itself stopped: ${reason}`);
    this.discard();
    this.listener.ready?.();
    const advice = "Check again to retry, or download the file and run `katas check` on your machine.";
    this.finish(ended(2, "cannot-judge", `the grader could not be loaded: ${reason}\n${advice}`));
  }
}
