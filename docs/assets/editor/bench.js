// Wires up what site/editor_box.py writes into a page: the code, its draft, the buttons, the results.
import { Code } from "./code.js";
import { button, notify } from "./dom.js";
import { Draft } from "./draft.js";
import { download, picker } from "./files.js";
import { Grader } from "./grader.js";
import { PICTURE_SECONDS } from "./limits.js";
import { Meter } from "./meter.js";
import { Results } from "./results.js";

// How `perform` words a call. `outcomes` go by the answer's status.
const RAN = {
  button: "Run",
  busy: "Running…",
  stopped: "Stopped.",
  outcomes: ["Ran to its end", "Ended early", "Could not run"],
  did: "Run as written",
  caveat: "No GPU, and no answer was judged.",
};
const NOTHING_TO_DRAW = ["timeout", "syntax-error", "not-implemented"];

export class Bench {
  // A button with `data-do="x"` calls `actions.x`, and Ctrl+Enter calls `onKey`. `Keeper` stores the text.
  constructor(root, { actions, onKey, Keeper = Draft }) {
    this.root = root;
    const area = root.querySelector("textarea");
    this.starter = area.defaultValue;
    this.actions = { run: () => this.perform("worker.run"), ...actions };
    this.draft = new Keeper(root, this.starter, (text, why) => this.replace(text, why));
    this.code = new Code(area, { onEdit: (text) => this.edited(text), onCheck: onKey, onRun: this.actions.run });
    this.meter = new Meter(this.part("progress"));
    this.grader = new Grader({
      loading: (done, total) => this.meter.loading(done, total),
      ready: () => this.busy || this.meter.show(),
    });
    this.results = new Results(root, this.code, { draw: (args) => this.draw(args), key: this.draft.key });
    if (area.value !== this.starter) this.edited(area.value, "Before this visit"); // typed already
    else if (this.draft.text !== this.starter) this.code.text = this.draft.text;
    this.results.recall();
    this.listen();
    this.code.upgrade();
  }

  part(name) {
    return this.root.querySelector(`.k-editor__${name}`);
  }

  listen() {
    const actions = {
      stop: () => this.grader.stop(),
      reset: () => this.replace(this.starter, "Before Reset", "The starter is back."),
      download: () => download(this.root.querySelector(".k-file__name").textContent, this.code.text, "text/x-python"),
      open: picker(this.root, {
        accept: ".py,.txt",
        mebibytes: 1,
        use: (text, name) => this.replace(text, `Before opening ${name}`, `Opened ${name}.`),
        refuse: (why, name) => notify(this.part("notices"), "refused", `${name} was not opened: ${why}.`),
      }),
      ...this.actions,
    };
    for (const each of this.root.querySelectorAll("[data-do]"))
      Object.assign(each, { onclick: () => actions[each.dataset.do](), disabled: each.dataset.do === "stop" });
    this.part("code").addEventListener("click", () => this.warm());
    this.root.addEventListener("focusin", () => this.code.upgrade()); // in case it failed to load
  }

  edited(text, why) {
    this.draft.save(text, why);
    this.results.compare();
    this.dropNotices();
    this.warm();
  }

  // Those that were about the text as it was.
  dropNotices() {
    for (const topic of ["refused", "shared"]) notify(this.part("notices"), topic, "");
  }

  // Once only, so that a load which fails is not tried again at every key.
  warm() {
    if (this.warmed || this.grader.worker) return;
    this.warmed = true;
    this.meter.loading();
    this.grader.warm();
  }

  // Puts another text in the editor. The old one is kept among the earlier drafts, labelled `why`.
  replace(text, why, message = "The text was replaced.") {
    const before = this.code.text;
    const notices = this.part("notices");
    this.draft.save(text, why);
    this.dropNotices();
    if (text === before) return;
    this.code.text = text;
    if (this.busy) this.grader.stop();
    this.results.clear();
    const dismiss = () => {
      notify(notices, "replaced", "");
      this.code.focus();
    };
    const undo = () => {
      this.replace(before, "Before Undo");
      dismiss();
    };
    notify(notices, "replaced", message, button("Undo", undo), button("Dismiss", dismiss));
    // The button that was pressed may be gone. The editor is where Ctrl+Z works, too.
    this.code.focus();
  }

  // Calls a function of the worker on the code, and shows all that comes of it. With `picture`, the
  // code is then drawn, with those arguments. Resolves to the answer, if there is one.
  async perform(name, args = {}, { words = RAN, picture } = {}) {
    if (this.busy) return null;
    const shown = this.results.begin(words);
    this.setBusy(true);
    const on = {
      doing: (what) => this.meter.show(`Running, ${what}`),
      printed: (text, title) => this.results.print(shown, text, title),
      failed: (verdict) => this.results.tell(shown, { ...verdict, triton: this.grader.triton }, { searching: true }),
    };
    const answer = await this.grader.call(name, { ...args, source: shown.source }, { on });
    this.setBusy(false);
    this.results.tell(shown, answer && { ...answer, triton: this.grader.triton });
    const hopeless = !answer || answer.ended || answer.launched === false ||
      answer.findings.some(({ code }) => NOTHING_TO_DRAW.includes(code));
    // A picture would show the line that a drill's verdict withholds.
    if (picture && !hopeless && !answer.withheld) this.results.illustrate(shown, picture, answer.failing ?? null);
    return answer;
  }

  async draw(args) {
    const facts = await this.grader.call("worker.draw", args, { seconds: PICTURE_SECONDS });
    return facts?.findings ? { why_not: facts.findings[0].message.split("\n")[0] } : facts ?? { why_not: "it was stopped." };
  }

  setBusy(busy) {
    this.busy = busy;
    const starters = [...this.root.querySelectorAll("[data-do=check], [data-do=run], [data-do=explain]")];
    const stop = this.root.querySelector("[data-do=stop]");
    if (!busy && document.activeElement === stop) starters[0].focus();
    for (const each of starters) each.ariaDisabled = String(busy); // not `disabled`, which would drop the focus
    stop.disabled = !busy;
    if (!busy || this.grader.ready) this.meter.show(busy && "Starting");
    else if (this.part("progress").hidden) this.meter.loading();
  }
}
