// The text being edited: a plain text area, until the reader comes near and CodeMirror takes over.
import { located } from "./runtime.js";

const MODIFIERS = ["Shift", "Control", "Alt", "Meta"];

export class Code {
  constructor(area, { onEdit, onCheck, onRun }) {
    Object.assign(this, { area, onEdit, onCheck, onRun, findings: [], marked: null, working: false });
    area.addEventListener("input", () => onEdit(area.value));
    area.addEventListener("keydown", (event) => this.plainKey(event));
    this.watchWork(area.parentElement);
  }

  // Tab belongs to the editor from the reader's first key or click in it until Esc, so that tabbing
  // through the page passes it by.
  watchWork(place) {
    const on = (type, listener) => place.addEventListener(type, listener, { capture: true });
    on("keydown", ({ key }) => { if (key !== "Tab" && !MODIFIERS.includes(key)) this.working = key !== "Escape"; });
    on("input", () => { this.working = true; });
    on("pointerup", () => { this.working = true; });
    // A visit to another window leaves the focus where it is, and ends nothing.
    on("focusout", ({ target }) => { if (document.activeElement !== target) this.working = false; });
  }

  plainKey(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      (event.shiftKey ? this.onRun : this.onCheck)();
    } else if (event.key === "Tab" && this.working && !event.shiftKey) {
      event.preventDefault();
      this.area.selectionEnd = this.area.selectionStart;
      document.execCommand("insertText", false, "    "); // unlike setRangeText, it can be undone
    }
  }

  get text() {
    return this.rich ? this.rich.text : this.area.value;
  }

  // Does not count as an edit.
  set text(text) {
    if (this.rich) this.rich.text = text;
    else this.area.value = text;
  }

  mark(findings) {
    Object.assign(this, { findings, marked: this.text });
    this.rich?.mark(findings);
  }

  // The present number of what was this line at the last mark(), or null if it is gone.
  lineNow(line) {
    return this.text === this.marked ? line : this.rich?.lineNow(line) ?? null;
  }

  focus(line) {
    this.working = true;
    if (this.rich) return this.rich.focus(line);
    const start = this.text.split("\n").slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    if (line) this.area.setSelectionRange(start, start);
    this.area.focus();
  }

  // If CodeMirror cannot be loaded, the text area still does the job.
  upgrade() {
    this.upgrading ??= (async () => {
      const url = (await located())["codemirror.js"].url;
      const [library, { RichText }] = await Promise.all([import(url), import("./rich-text.js")]);
      const { working } = this;
      this.rich = new RichText(library, this.area, this);
      this.working = working;
      if (this.text === this.marked) this.rich.mark(this.findings);
    })().catch(() => { this.upgrading = null; });
  }
}
