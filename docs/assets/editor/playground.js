// The playground: a bench for any script, which may come from a link and be shared as one.
import { Bench } from "./bench.js";
import { element, notify } from "./dom.js";
import { Draft } from "./draft.js";
import { Borrowed, codeIn, holdsCode, linkTo } from "./sharing.js";

const root = document.querySelector(".k-editor");
const notices = root.querySelector(".k-editor__notices");

// Returns what is to keep the text.
async function openLink() {
  try {
    root.querySelector("textarea").defaultValue = await codeIn(location.href);
  } catch (error) {
    notify(notices, "link", `The link was not opened: ${error.message}.`);
    return Draft;
  }
  const back = element("a", { className: "k-button", href: location.pathname }, "Back to your draft");
  notify(notices, "link", "This code came in a link. Read it before you run it.", back);
  return Borrowed;
}

async function share() {
  try {
    const url = await linkTo(bench.code.text);
    const copied = await navigator.clipboard?.writeText(url).then(() => true, () => false);
    const field = element("input", { readOnly: true, value: url, ariaLabel: "Link to this code", onfocus: () => field.select() });
    notify(notices, "shared", copied ? "The link is copied." : "Copy this link.", field);
    if (!copied) field.focus();
  } catch (error) {
    notify(notices, "shared", `No link was made: ${error.message}.`);
  }
}

const run = () => bench.perform("worker.play", {}, { picture: {} });

addEventListener("hashchange", ({ oldURL, newURL }) => (holdsCode(oldURL) || holdsCode(newURL)) && location.reload());
const Keeper = holdsCode(location.href) ? await openLink() : Draft;
const bench = new Bench(root, { actions: { run, share }, onKey: run, Keeper });
