// The indexes of problems and of drills: which are solved or begun, and Export and Import.
import { button, count, element, notify } from "./dom.js";
import { download, picker } from "./files.js";
import * as store from "./store.js";

// `root.dataset` lists what is counted under each of these. A drop-in is marked, but not counted.
const TALLIES = {
  lesson: (share) => `Lessons: ${share} done in this browser.`,
  bug: (share) => `Bugs: ${share} found.`,
  cheaper: (share) => `Kernels: ${share} made cheaper.`,
};

function start(root) {
  const tally = element("span");
  const notices = element("div", { role: "alert" });
  const say = (text) => notify(notices, "progress", text);
  const rows = [...document.querySelectorAll(".k-index > [data-slug]")];

  function read(slug) {
    try {
      return store.read(slug);
    } catch (error) {
      say(`Progress cannot be shown: ${error.message}.`);
      return {};
    }
  }

  function show() {
    for (const row of rows) {
      row.querySelector(".k-index__state")?.remove();
      const entry = read(row.dataset.slug);
      if (entry.solved || entry.text) row.querySelector(".k-index__text > a").after(badge(entry));
    }
    const share = (slugs) => `${slugs.filter((slug) => read(slug).solved).length} of ${slugs.length}`;
    const kinds = Object.keys(TALLIES).filter((kind) => root.dataset[kind]);
    tally.textContent = kinds.map((kind) => TALLIES[kind](share(root.dataset[kind].split(" ")))).join(" ");
  }

  function exportAll() {
    try {
      download("triton-katas-progress.json", store.exported(), "application/json");
    } catch (error) {
      say(`Nothing was exported: ${error.message}.`);
    }
  }

  function importAll(text) {
    const problems = store.parseExport(text);
    let differing = 0;
    for (const [done, [slug, entry]] of problems.entries()) {
      try {
        differing += store.merge(slug, entry);
      } catch (error) {
        show();
        return say(`Only ${done} of ${count(problems.length, "problem")} could be imported: ${error.message}.`);
      }
    }
    show();
    const both = ` ${differing} had another draft here: the imported one is under Earlier drafts on its page.`;
    say(`Imported ${count(problems.length, "problem")}.${differing ? both : ""}`);
  }

  const refuse = (why, name) => say(`${name} could not be imported: ${why}. Nothing was changed.`);
  const pick = picker(root, { accept: ".json", mebibytes: 32, use: importAll, refuse });
  root.append(element("p", {}, tally, button("Export", exportAll), button("Import", pick)), notices);
  store.onChangeElsewhere(show);
  show();
}

function badge({ solved }) {
  const className = `k-index__state k-badge k-badge--${solved ? "good" : "warn"}`;
  return element("span", { className }, solved ? "Solved" : "Draft");
}

start(document.querySelector(".k-progress"));
