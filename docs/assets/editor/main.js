// The editor of a problem's page: a bench with Check.
import { Bench } from "./bench.js";
import { SEARCH_SECONDS } from "./limits.js";

const root = document.querySelector(".k-editor");
const { slug, outcomes } = root.dataset;
const CHECKING = {
  button: "Check",
  busy: "Checking…",
  stopped: "Stopped. Nothing was judged.",
  outcomes: outcomes.split("|"),
  did: "Judged",
  caveat: "No GPU, and of the compiler only its front end, so a GPU may still refuse it.",
};

async function check() {
  const verdict = await bench.perform("worker.check", { slug, search: SEARCH_SECONDS }, { words: CHECKING, picture: { slug } });
  if (verdict?.passed) bench.draft.markSolved();
}

const bench = new Bench(root, { actions: { check }, onKey: check });
