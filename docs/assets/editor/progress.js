// The problem index: which problems are solved or begun, and Export and Import.
import { button, count, element, notify } from "./dom.js";
import { download, picker } from "./files.js";
import * as store from "./store.js";

function start(root) {
  const tally = element("span");
  const notices = element("div", { role: "alert" });
  const say = (text) => notify(notices, "progress", text);
  const rows = [...document.querySelectorAll(".k-index > [data-slug]")];
  const isLesson = (row) => row.dataset.kind === "lesson"; // a drop-in is marked, but not counted

  function show() {
    let solved = 0;
    for (const row of rows) {
      row.querySelector(".k-index__state")?.remove();
      try {
        const entry = store.read(row.dataset.slug);
        solved += Boolean(entry.solved) && isLesson(row);
        if (entry.solved || entry.text) row.querySelector(".k-index__text > a").after(badge(entry));
      } catch (error) {
        say(`Progress cannot be shown: ${error.message}.`);
      }
    }
    tally.textContent = `${solved} of ${rows.filter(isLesson).length} done in this browser`;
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
