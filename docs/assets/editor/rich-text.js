// CodeMirror, in the place of a text area. `cm` is the bundle made from browser/web/codemirror.js.
import { completion } from "./completion.js";

const INDENT = "    ";

export class RichText {
  constructor(cm, area, code) {
    const { onEdit, onCheck, onRun } = code;
    this.cm = cm;
    this.ours = cm.Annotation.define();
    const edited = ({ docChanged, changes, transactions, state }) => {
      if (docChanged && this.marked) this.marked.changes = this.marked.changes.composeDesc(changes.desc);
      if (docChanged && !transactions.some((each) => each.annotation(this.ours))) onEdit(state.doc.toString());
    };
    const named = ["aria-label", "aria-describedby"].map((name) => [name, area.getAttribute(name)]);
    const [check, run] = [onCheck, onRun].map((action) => () => { action(); return true; });
    this.view = new cm.EditorView({
      doc: area.value,
      selection: { anchor: area.selectionStart, head: area.selectionEnd },
      extensions: [
        completion(cm, code),
        cm.keymap.of([
          { key: "Ctrl-Enter", run: check, shift: run },
          { key: "Meta-Enter", run: check, shift: run },
          ...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap,
        ]),
        tabKey(cm, code),
        cm.lintGutter(), cm.lineNumbers(), cm.history(), cm.highlightSpecialChars(),
        cm.highlightActiveLineGutter(), cm.bracketMatching(), cm.indentOnInput(),
        cm.indentUnit.of(INDENT), cm.pythonLanguage, colours(cm),
        cm.EditorView.contentAttributes.of({ ...Object.fromEntries(named), tabindex: "0" }),
        cm.EditorView.updateListener.of(edited),
      ],
    });
    const focused = document.activeElement === area;
    area.replaceWith(this.view.dom);
    if (focused) this.view.focus();
  }

  get text() {
    return this.view.state.doc.toString();
  }

  set text(insert) {
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    const annotations = [this.ours.of(true), this.cm.isolateHistory.of("full")];
    this.view.dispatch({ changes, annotations, selection: { anchor: 0 } });
  }

  mark(findings) {
    const { state } = this.view;
    this.marked = { doc: state.doc, changes: state.changes().desc };
    const placed = findings.filter(({ line }) => line >= 1 && line <= state.doc.lines);
    const diagnostics = placed.map(({ line, severity, code, message }) => {
      const { from, to, text } = state.doc.line(line);
      const blameless = code === "cannot-judge";
      return { from: from + Math.max(0, text.search(/\S/)), to, message, severity: blameless ? "warning" : severity };
    });
    this.view.dispatch(this.cm.setDiagnostics(state, diagnostics));
    if (diagnostics.length) this.reveal(diagnostics[0].from);
  }

  lineNow(line) {
    if (!this.marked || line < 1 || line > this.marked.doc.lines) return null;
    const { doc, changes } = this.marked;
    const { from, to, text } = doc.line(line);
    const start = changes.mapPos(from + Math.max(0, text.search(/\S/)), 1);
    return start < changes.mapPos(to, -1) ? this.view.state.doc.lineAt(start).number : null;
  }

  // Scrolls the code, and leaves the page where it is.
  reveal(position) {
    const { scrollDOM } = this.view;
    scrollDOM.scrollTop = this.view.lineBlockAt(position).top - scrollDOM.clientHeight / 2;
  }

  focus(line) {
    const { doc } = this.view.state;
    if (line) this.view.dispatch({ selection: { anchor: doc.line(Math.min(line, doc.lines)).from }, scrollIntoView: true });
    this.view.focus();
  }
}

// While the reader is at work Tab never leaves: it indents lines, or fills up to the next tab stop.
function tabKey(cm, code) {
  const forward = (view) => {
    const { head, empty } = view.state.selection.main;
    const before = view.state.sliceDoc(view.state.doc.lineAt(head).from, head);
    if (!empty || !before.trim()) return cm.indentMore(view);
    const spaces = view.state.replaceSelection(INDENT.slice(before.length % INDENT.length));
    view.dispatch(spaces, { scrollIntoView: true, userEvent: "input" });
    return true;
  };
  const atWork = (command) => (view) => code.working && command(view);
  return cm.keymap.of([{ key: "Tab", run: atWork(forward), shift: atWork(cm.indentLess) }]);
}

function colours({ HighlightStyle, syntaxHighlighting, tags }) {
  const kinds = {
    keyword: tags.keyword,
    string: tags.string,
    number: tags.number,
    constant: [tags.bool, tags.null],
    comment: tags.comment,
    function: [tags.function(tags.definition(tags.variableName)), tags.definition(tags.className), tags.meta],
  };
  const styles = Object.entries(kinds).map(([kind, tag]) => ({ tag, color: `var(--md-code-hl-${kind}-color)` }));
  return syntaxHighlighting(HighlightStyle.define(styles));
}
