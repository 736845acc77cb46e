// Completes the names after `tl.`, and shows a name's signature under the pointer.
import { element, withCode } from "./dom.js";
import { located } from "./runtime.js";

const TYPED = /\btl\.(?:math\.)?\w*$/;
const SILENT = ["Comment", "String", "FormatString"];

// What browser/language_facts.py found. It is fetched when first needed, and again if that fails.
let loading;
function language() {
  loading ??= located()
    .then((files) => fetch(files["language.json"].url))
    .then((response) => response.json())
    .then((names) => new Map(Object.entries(names)))
    .catch(() => { loading = null; return new Map(); });
  return loading;
}

const card = (name, { signature, summary }) =>
  element("div", { className: "k-signature" }, element("code", {}, `tl.${name}${signature}`), summary && element("p", {}, ...withCode(summary)));

export function completion(cm, code) {
  const inCode = (state, position) => !SILENT.includes(cm.syntaxTree(state).resolveInner(position, -1).name);

  async function offer(context) {
    const typed = context.matchBefore(TYPED);
    if (!typed || !inCode(context.state, context.pos)) return null;
    const start = typed.text.lastIndexOf(".") + 1;
    const within = typed.text.slice("tl.".length, start);
    const options = [...await language()]
      .filter(([name]) => name.startsWith(within) && !name.includes(".", within.length))
      .map(([name, facts]) => ({
        label: name.slice(within.length),
        detail: facts.signature,
        info: facts.signature ? () => card(name, facts) : undefined,
      }));
    return { from: typed.from + start, options, validFor: /^\w*$/ };
  }

  async function hover({ state }, position) {
    const word = state.wordAt(position);
    const name = word && state.sliceDoc(state.doc.lineAt(position).from, word.to).match(TYPED)?.[0].slice("tl.".length);
    const facts = name && (await language()).get(name);
    return facts?.signature ? { pos: word.from, end: word.to, create: () => ({ dom: card(name, facts) }) } : null;
  }

  // After a name that is whole already, Enter starts a new line.
  const enter = (view) => {
    const { state } = view;
    const whole = state.sliceDoc(0, state.selection.main.head).endsWith(`.${cm.selectedCompletion(state)?.label}`);
    return !whole && cm.acceptCompletion(view);
  };
  // An Esc that closes the list does not hand Tab back to the page.
  const escape = ({ state }) => { if (cm.selectedCompletion(state)) code.working = true; };

  return [
    cm.autocompletion({ override: [offer], icons: false, defaultKeymap: false, interactionDelay: 0 }),
    cm.keymap.of([
      { key: "Tab", run: cm.acceptCompletion },
      { key: "Enter", run: enter },
      { key: "Escape", run: escape },
      ...cm.completionKeymap.filter(({ key }) => key !== "Enter"),
    ]),
    cm.hoverTooltip(hover),
  ];
}
