// The editor of a problem's page or of a drill's: a bench with Check.
import { Bench } from "./bench.js";
import { SEARCH_SECONDS } from "./limits.js";

const root = document.querySelector(".k-editor");
const { drillOf, outcomes } = root.dataset;
// `data-slug` names the draft. A drill has its own, and is judged on the cases of its problem.
const [slug, drill] = drillOf ? [drillOf, root.dataset.slug] : [root.dataset.slug, ""];
const CHECKING = {
  button: "Check",
  busy: "Checking…",
  stopped: "Stopped. Nothing was judged.",
  outcomes: outcomes.split("|"),
  did: "Judged",
  caveat: "No GPU, and of the compiler only its front end, so a GPU may still refuse it.",
};

async function judge(reveal) {
  const args = { slug, drill, reveal, search: SEARCH_SECONDS };
  const verdict = await bench.perform("worker.check", args, { words: CHECKING, picture: { slug } });
  if (verdict?.passed) bench.draft.markSolved();
}

const check = () => judge(false);
const bench = new Bench(root, { actions: { check, explain: () => judge(true) }, onKey: check });
