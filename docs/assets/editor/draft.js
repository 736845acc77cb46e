// Keeps one problem's text in the store, and tells the reader whatever gets in the way of that.
import { button, element, notify } from "./dom.js";
import * as store from "./store.js";

export class Draft {
  // `replace(text, why)` puts another text in the editor.
  constructor(root, starter, replace) {
    Object.assign(this, { root, starter, replace, slug: root.dataset.slug });
    this.notices = root.querySelector(".k-editor__notices");
    this.known = null; // the stored text as this tab last saw it
    this.unsaved = false;
    this.replaced = []; // texts that are yet to reach `earlier`
    this.text = this.resume() ?? starter;
    this.lookAgain();
    store.onChangeElsewhere(() => this.lookAgain());
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
  }

  // What this tab's own things are stored under.
  get key() {
    return this.slug;
  }

  // After a reload a tab shows what it showed before, even if another tab has saved since.
  resume() {
    const entry = this.attempt(() => store.read(this.slug));
    this.known = entry ? store.ofThisTab(this.slug) || entry.text : null;
    return this.known;
  }

  // With `why`, the text was replaced whole, and the old one is kept under that label.
  save(text, why) {
    const saved = new Date().toISOString();
    if (why && this.text !== this.starter) this.replaced.push({ text: this.text, saved, why });
    this.text = text;
    this.unsaved = true;
    notify(this.notices, "elsewhere", "");
    this.attempt(() => {
      const entry = store.update(this.slug, (entry) => {
        if (entry.text !== this.known) store.keep(entry, entry, "From another tab");
        for (const old of this.replaced) store.keep(entry, old, old.why);
        entry.text = text === this.starter ? null : text;
        entry.starter = entry.text === null ? null : entry.starter ?? this.root.dataset.starter;
        entry.saved = saved;
      });
      Object.assign(this, { known: entry.text, unsaved: false, replaced: [] });
      store.ofThisTab(this.slug, entry.text ?? "");
      notify(this.notices, "storage", "");
      return entry;
    });
  }

  markSolved() {
    this.attempt(() => store.update(this.slug, (entry) => { entry.solved ??= new Date().toISOString(); }));
  }

  lookAgain() {
    const entry = this.attempt(() => store.read(this.slug));
    if (!entry) return;
    if (entry.text === this.known) return notify(this.notices, "elsewhere", "");
    this.rescue(entry);
    const load = () => {
      this.known = store.read(this.slug).text;
      this.replace(this.known ?? this.starter, "Before loading another tab's");
    };
    const text = `Another tab has changed this draft.${this.unsaved ? "" : " If you go on here, both are kept."}`;
    notify(this.notices, "elsewhere", text, button("Load that one", load));
  }

  // A tab that began from this text has edited it away, not knowing that it is still open here.
  rescue({ earlier }) {
    if (this.known === null) return;
    store.ofThisTab(this.slug, this.known);
    if (earlier.some(({ text }) => text === this.known)) return;
    const own = { text: this.known, saved: new Date().toISOString() };
    const kept = this.attempt(() => store.update(this.slug, (entry) => store.keep(entry, own, "From another tab")));
    this.unsaved ||= !kept;
  }

  attempt(action) {
    try {
      const entry = action();
      this.show(entry);
      return entry;
    } catch (error) {
      if (!(error instanceof store.StoreError)) throw error;
      notify(this.notices, "storage", `Your work is not saved: ${error.message}. Use Download to keep it.`);
      this.root.querySelector(".k-editor__saved").textContent = "Not saved";
    }
  }

  show(entry) {
    const stored = this.known !== null && (entry.text === this.known ? "Draft saved" : "Kept in Earlier drafts");
    const marks = [entry.solved && "Solved", this.unsaved ? "Not saved" : stored];
    this.root.querySelector(".k-editor__saved").textContent = marks.filter(Boolean).join(" · ");
    const outdated = entry.text !== null && entry.starter !== this.root.dataset.starter;
    const text = "The starter has changed since you began. Reset gives you the new one, and keeps this draft.";
    notify(this.notices, "starter", outdated ? text : "");
    this.list(entry.earlier);
  }

  list(earlier) {
    const place = this.root.querySelector(".k-editor__earlier");
    const key = JSON.stringify(earlier);
    if (key === this.listed) return;
    this.listed = key;
    const summary = element("summary", {}, `Earlier drafts (${earlier.length})`);
    const open = Boolean(place.querySelector("[open]"));
    const fold = element("details", { className: "k-fold", open }, summary, ...earlier.map((old) => this.row(old)));
    place.replaceChildren(...(earlier.length ? [fold] : []));
  }

  row({ text, saved, why }) {
    const forget = () => {
      if (!confirm("Delete this earlier draft for good?")) return;
      this.attempt(() => store.update(this.slug, (entry) => {
        entry.earlier = entry.earlier.filter((old) => old.text !== text);
      }));
      this.root.querySelector(".k-editor__earlier summary, [data-do=open]").focus();
    };
    const label = [why, saved && new Date(saved).toLocaleString()].filter(Boolean).join(", ");
    const restore = button("Restore", () => this.replace(text, "Before restoring another"));
    const preview = element("pre", { hidden: true, tabIndex: 0 });
    const view = button("View", () => {
      preview.hidden = !preview.hidden;
      view.ariaExpanded = String(!preview.hidden);
      if (!preview.hidden) this.fill(preview, text);
    }, { ariaExpanded: "false" });
    return element("div", {}, element("p", {}, element("span", {}, label), view, restore, button("Delete", forget)), preview);
  }

  // Drafts of one problem are much alike, so it marks the lines that the editor's text lacks.
  fill(preview, text) {
    const present = new Set(this.text.split("\n"));
    const lines = text.split("\n").map((line) => element(present.has(line) ? "span" : "mark", {}, `${line}\n`));
    preview.replaceChildren();
    for (const line of lines) preview.append(line);
    preview.scrollTop = (preview.querySelector("mark")?.offsetTop ?? 0) - preview.clientHeight / 3;
  }
}
