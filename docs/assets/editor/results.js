// What the last Check or Run gave: verdict, prints and picture. They are marked once the code is no
// longer the one that they are about, and come back after a reload.
import { button, element, withCode } from "./dom.js";
import * as store from "./store.js";
import { note, showPicture } from "./trace.js";
import { show, showVerdict } from "./verdict.js";

const FORMAT = 1;

export class Results {
  // `draw(args)` resolves to a picture's facts. The results are stored under `key`.
  constructor(root, code, { draw, key }) {
    Object.assign(this, { root, code, draw, key, shown: null });
    this.status = root.querySelector(".k-verdict");
  }

  part(name) {
    return this.root.querySelector(`.k-editor__${name}`);
  }

  clear() {
    this.shown = null;
    this.tracked = false; // whether the code's `lineNow` starts from the lines of `shown.source`
    for (const place of [this.status, this.part("printed"), this.part("picture")]) place.replaceChildren();
    this.code.mark([]);
    this.compare();
    this.save();
  }

  // Returns the record of a call on the present code. Once another is shown, its news is ignored.
  begin(words) {
    this.clear();
    this.shown = { format: FORMAT, source: this.code.text, words, verdict: null, printed: [], picture: null };
    this.tracked = true;
    show(this.status, "busy", words.busy);
    return this.shown;
  }

  get stale() {
    return Boolean(this.shown) && this.shown.source !== this.code.text;
  }

  // No verdict means that the call was stopped.
  tell(shown, verdict, { searching } = {}) {
    if (shown !== this.shown) return;
    if (!verdict) return show(this.status, "warn", shown.words.stopped);
    shown.verdict = verdict;
    this.showVerdict(searching);
    if (searching) return;
    this.save();
    const { top } = this.status.getBoundingClientRect();
    if (top > innerHeight - 60 && this.root.contains(document.activeElement) && !this.stale)
      this.status.firstChild.scrollIntoView({ block: "nearest" });
  }

  showVerdict(searching) {
    const { verdict, words } = this.shown;
    showVerdict(this.status, verdict, { words, searching, goTo: (line) => this.code.focus(this.lineNow(line)) });
    if (!this.stale && !searching) {
      this.code.mark(verdict.findings);
      this.tracked = true;
    }
    this.compare();
  }

  lineNow(line) {
    if (!this.stale) return line;
    return this.tracked ? this.code.lineNow(line) : null;
  }

  // Call it whenever the code may have changed.
  compare() {
    const { stale } = this;
    this.part("results").toggleAttribute("data-stale", stale);
    const warning = stale ? `Out of date: the code has changed since this ${this.shown.words.button}.` : "";
    if (this.part("stale").textContent !== warning) this.part("stale").textContent = warning;
    for (const each of this.status.querySelectorAll("[data-line]")) {
      const now = this.lineNow(Number(each.dataset.line));
      Object.assign(each, { disabled: !now, textContent: now ? `Line ${now}` : `Was line ${each.dataset.line}` });
    }
  }

  print(shown, text, title) {
    if (shown !== this.shown) return;
    if (shown.printed.at(-1)?.title !== title) shown.printed.push({ title, text: "" });
    shown.printed.at(-1).text += text;
    if (this.part("printed").children.length < shown.printed.length) this.addOutput(title);
    this.part("printed").lastChild.lastChild.append(text);
  }

  addOutput(title, text) {
    const caption = element("figcaption", { className: "k-editor__title" }, ...withCode(title));
    this.part("printed").append(element("figure", {}, caption, element("pre", { tabIndex: 0 }, text)));
  }

  // Draws the call that is `failing`, if there is one that can be drawn, and else a usual one.
  async illustrate(shown, args, failing) {
    if (shown !== this.shown) return;
    this.part("picture").replaceChildren(note("Drawing your kernel…"));
    let facts = await this.draw({ ...args, source: shown.source, failing });
    const instead = failing !== null && !facts.html;
    if (instead && shown === this.shown) facts = await this.draw({ ...args, source: shown.source });
    if (shown !== this.shown) return;
    shown.picture = { ...facts, args, ofFailure: failing !== null && !instead };
    if (instead) shown.verdict.failing = null;
    this.showPicture();
    this.save();
  }

  showPicture() {
    const { shown } = this;
    const { args, ofFailure } = shown.picture;
    const failing = shown.verdict.failing ?? null;
    const swap = async () => {
      await this.illustrate(shown, args, ofFailure ? null : failing);
      if (document.activeElement === document.body) this.part("picture").querySelector(".k-button")?.focus();
    };
    const other = failing !== null && button(ofFailure ? "Draw a usual case" : "Draw the failing case", swap);
    showPicture(this.part("picture"), shown.picture, ofFailure ? "The failing case" : "Your kernel at work", other);
  }

  // A picture may be too large to keep.
  save() {
    const { shown, key } = this;
    if (!store.keepResults(key, shown)) store.keepResults(key, { ...shown, picture: null });
  }

  recall() {
    const kept = store.keptResults(this.key);
    if (kept?.format !== FORMAT || !kept.verdict) return;
    this.shown = kept;
    this.showVerdict();
    for (const { title, text } of kept.printed) this.addOutput(title, text);
    if (kept.picture) this.showPicture();
  }
}
