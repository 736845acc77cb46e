// The web worker: runs triton_katas.browser.bridge under limits, and reports to grader.js.
import { MEMORY_BYTES, PRINTED_CHARACTERS } from "./limits.js";
import { startPython } from "./python.js";

const SIGINT = 2;
const send = (type, facts) => postMessage({ type, ...facts });

// A refusal to grow becomes Python's MemoryError, long before the browser would kill the tab.
let starved = false;
let hungry = false; // it was the file itself that asked
let searching = false; // for a cause, with edited copies of the file
const { grow } = WebAssembly.Memory.prototype;
WebAssembly.Memory.prototype.grow = function (pages) {
  if (this.buffer.byteLength + Number(pages) * 2 ** 16 <= MEMORY_BYTES) return grow.call(this, pages);
  starved = true;
  hungry ||= !searching;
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

// Each title has room of its own, so that one call's prints cannot crowd out another's.
let title, room, decoder;
function entitle(text) {
  [title, room, decoder] = [text, PRINTED_CHARACTERS, new TextDecoder()];
}
function write(bytes) {
  if (room > 0) {
    const text = decoder.decode(bytes, { stream: true }).slice(0, room);
    room -= text.length;
    if (text) send("printed", { title, text: room ? text : `${text}\n(the rest is not shown)\n` });
  }
  return bytes.length;
}

async function start() {
  const pyodide = await startPython((done, total) => send("loading", { done, total }));
  pyodide.setStdout({ write });
  pyodide.setStderr({ write });
  const [call, triton] = pyodide.pyimport("triton_katas.browser.boot").start();
  pyodide.setInterruptBuffer(alarm);
  send("ready", { triton });
  return call;
}

function serve(call, { name, args, seconds }) {
  const tell = (kind, json) => {
    const facts = JSON.parse(json);
    if (kind === "title") return entitle(facts);
    if (kind === "doing") allow(seconds);
    if (kind === "searching") searching = facts;
    send("told", { kind, facts });
  };
  entitle("What it printed");
  allow(seconds);
  const answer = JSON.parse(call(name, JSON.stringify(args), tell));
  deadline = Infinity;
  send("answer", { answer, hungry, starved });
}

const started = start();
started.catch((error) => send("broken", { why: error.message }));
onmessage = ({ data }) =>
  started.then((call) => serve(call, data)).catch((error) => send("broken", { why: error.message, hungry }));
