// Words a verdict. Everything that comes from the judged file is shown as text.
import { button, count, element, withCode } from "./dom.js";
import { SITE, explanation } from "./explanation.js";

export function show(place, tone, headline, ...details) {
  place.dataset.tone = tone;
  place.replaceChildren(element("p", { className: "k-verdict__head" }, `${headline} `), ...details.filter(Boolean));
}

// `words` are like `RAN` in bench.js.
export function showVerdict(place, verdict, { words, searching, goTo }) {
  const { status, findings, unchecked = [], left_out, costs = [], refused, triton } = verdict;
  const errors = findings.filter(({ severity }) => severity === "error").length;
  const warnings = findings.length - errors;
  const warned = warnings ? `, with ${count(warnings, "warning")}` : "";
  const tone = ["good", "bad", "warn"][status];
  const outcome = refused ? "Ran here, but a GPU would refuse it" : words.outcomes[status];
  const headline = `${outcome}${status === 1 ? `: ${count(errors, "error")}` : ""}${warned}.`;
  const ran = `${words.did} in your browser by Triton ${triton}'s interpreter, with a stand-in for torch. ${words.caveat}`;
  const note = (text) => element("p", { className: "k-verdict__note" }, ...withCode(`${text} `));
  show(
    place, tone, headline,
    findings.length && element("ol", {}, ...findings.map((finding) => item(finding, goTo))),
    ...costs.map(costTable),
    left_out && note(left_out),
    ...(status ? [] : unchecked.map((constraint) => note(`Not checked: ${constraint}`))),
    searching && note("Looking for the cause…"),
    triton && note(ran),
  );
}

function costTable({ of, table: [heads, ...rows] }) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element(
    "table", { className: "k-verdict__cost" },
    element("caption", {}, element("a", { href: new URL("reference/cost/", SITE).href }, "Cost"), ...withCode(` of ${of}: counted, not timed`)),
    element("thead", {}, row("th", ["Count", ...heads.slice(1)])),
    element("tbody", {}, ...rows.map((cells) => row("td", cells))),
  );
}

function item({ code, message, line, severity, see }, goTo) {
  const [first, ...rest] = message.split("\n");
  const tone = severity === "error" && code !== "cannot-judge" ? "bad" : "warn";
  const jump = line && button(`Line ${line}`, () => goTo(line));
  if (jump) jump.dataset.line = line;
  return element(
    "li", {},
    jump, " ",
    element("span", { className: `k-badge k-badge--${tone}` }, severity === "error" ? code : `warning: ${code}`), " ",
    element("p", {}, element("b", {}, ...withCode(first)), ...withCode(["", ...rest, ""].join("\n"))),
    ...(see ? explanation(see, code) : []), " ",
  );
}
