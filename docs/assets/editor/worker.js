// The web worker: runs triton_katas.browser.worker under limits, and reports to grader.js.
import { MEMORY_BYTES, PICTURE_SECONDS, PRINTED_CHARACTERS, STEP_SECONDS } from "./limits.js";
import { startPython } from "./python.js";

const SIGINT = 2;
const send = (type, facts) => postMessage({ type, ...facts });

// A refusal to grow becomes Python's MemoryError, long before the browser would kill the tab.
let starved = false;
const { grow } = WebAssembly.Memory.prototype;
WebAssembly.Memory.prototype.grow = function (pages) {
  if (this.buffer.byteLength + Number(pages) * 2 ** 16 <= MEMORY_BYTES) return grow.call(this, pages);
  starved = true;
  throw new RangeError("the memory limit");
};

// Python polls element 0 for signals. Shared memory needs headers that a static host does not send,
// so this getter looks at the clock instead.
let deadline = Infinity;
let polls = 0;
const allow = (seconds) => { deadline = performance.now() + 1000 * seconds; };
const alarm = {
  get 0() {
    if (++polls % 64 || performance.now() < deadline) return 0;
    deadline = Infinity;
    return SIGINT;
  },
  set 0(_) {},
};

let room = 0;
const decoder = new TextDecoder();
function write(bytes) {
  if (room > 0) {
    const text = decoder.decode(bytes, { stream: true }).slice(0, room);
    room -= text.length;
    send("printed", { text: room ? text : `${text}\n(the rest is not shown)\n` });
  }
  return bytes.length;
}

async function start() {
  const pyodide = await startPython((done, total) => send("loading", { done, total }));
  pyodide.setStdout({ write });
  pyodide.setStderr({ write });
  const [python, triton] = pyodide.pyimport("triton_katas.browser.boot").start();
  pyodide.setInterruptBuffer(alarm);
  send("ready", { triton });
  return python;
}

function check(python, { slug, source, picture, search }) {
  const step = (what) => { allow(STEP_SECONDS); send("doing", { what }); };
  let hungry; // Once the file has failed, it is edited copies of it that ask for memory.
  const failed = (json) => { hungry ??= starved; send("failed", { verdict: JSON.parse(json) }); };
  room = PRINTED_CHARACTERS;
  step("while the file was loading");
  const verdict = JSON.parse(python.check(slug, source, step, failed, search));
  room = 0;
  hungry ??= starved;
  const hopeless = verdict.findings.some(({ code }) => ["timeout", "syntax-error", "not-implemented"].includes(code));
  const drawing = picture && !hopeless && !hungry;
  send("verdict", { verdict, drawing, hungry });
  allow(PICTURE_SECONDS);
  if (drawing) send("picture", JSON.parse(python.draw(slug, source)));
  deadline = Infinity;
  send("idle", { starved });
}

const started = start();
started.catch((error) => send("broken", { why: error.message }));
onmessage = ({ data }) =>
  started.then((python) => check(python, data)).catch((error) => send("broken", { why: error.message, starved }));
