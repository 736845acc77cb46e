// The text being edited: a plain text area, until the reader comes near and CodeMirror takes over.
import { located } from "./runtime.js";

export class Code {
  constructor(area, { onEdit, onCheck }) {
    Object.assign(this, { area, onEdit, onCheck, findings: [] });
    area.addEventListener("input", () => onEdit(area.value));
    area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      onCheck();
    });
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
    this.findings = findings;
    this.rich?.mark(findings);
  }

  focus(line) {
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
      this.rich = new RichText(library, this.area, this);
      this.rich.mark(this.findings);
    })().catch(() => { this.upgrading = null; });
  }
}
