// Drafts and progress in localStorage, one entry a problem or drill. docs/reference/browser.md has the format.
// Nothing here drops a text: what is replaced moves to the entry's `earlier`.

const FORMAT = 1;
const PREFIX = "triton-katas:problem:";
const RESULTS = "triton-katas:results:";
const KIND = "triton-katas-progress";

export class StoreError extends Error {}

const blank = () => ({ format: FORMAT, text: null, starter: null, saved: null, solved: null, earlier: [] });
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isText = (value) => value === null || typeof value === "string";
const isDate = (value) => value === null || (isText(value) && !Number.isNaN(Date.parse(value)));
const isEntry = (entry) =>
  isObject(entry) && entry.format === FORMAT && isText(entry.text) && isText(entry.starter) &&
  isDate(entry.saved) && isDate(entry.solved) && Array.isArray(entry.earlier) &&
  entry.earlier.every((old) =>
    isObject(old) && typeof old.text === "string" && isText(old.why) && isDate(old.saved));

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function withStorage(action) {
  try {
    return action(localStorage);
  } catch (error) {
    const full = error.name === "QuotaExceededError";
    throw new StoreError(`this browser's storage is ${full ? "full" : "blocked"}`);
  }
}

export function read(slug) {
  const stored = withStorage((storage) => storage.getItem(PREFIX + slug));
  if (stored === null) return blank();
  const entry = parse(stored);
  if (isEntry(entry)) return entry;
  if (entry?.format > FORMAT)
    throw new StoreError(`the storage for ${slug} was written by a newer version of this site`);
  return { ...blank(), earlier: [{ text: stored, saved: null, why: "Damaged entry" }] };
}

// Reads afresh, since another tab may have written, lets `change` edit the entry, and stores it.
export function update(slug, change) {
  const entry = read(slug);
  change(entry);
  withStorage((storage) => storage.setItem(PREFIX + slug, JSON.stringify(entry)));
  return entry;
}

export function keep(entry, { text, saved }, why) {
  if (text && !entry.earlier.some((old) => old.text === text)) entry.earlier.unshift({ text, saved, why });
}

// Sets or gets the text that this tab last stored, which another tab may since have replaced.
export function ofThisTab(slug, text) {
  try {
    if (text === undefined) return sessionStorage.getItem(PREFIX + slug);
    sessionStorage.removeItem(PREFIX + slug); // or an older one would stay, if there is no room
    return sessionStorage.setItem(PREFIX + slug, text);
  } catch {
    return null;
  }
}

// The last results on a page last as long as the tab. Says if they could be kept.
export function keepResults(slug, results) {
  try {
    sessionStorage.removeItem(RESULTS + slug);
    if (results) sessionStorage.setItem(RESULTS + slug, JSON.stringify(results));
    return true;
  } catch {
    return false;
  }
}

export function keptResults(slug) {
  try {
    return parse(sessionStorage.getItem(RESULTS + slug));
  } catch {
    return null;
  }
}

export function onChangeElsewhere(listener) {
  addEventListener("storage", ({ key }) => (key === null || key.startsWith(PREFIX)) && listener());
  addEventListener("pageshow", ({ persisted }) => persisted && listener());
}

export function exported() {
  const keys = withStorage((storage) => Object.keys(storage)).filter((key) => key.startsWith(PREFIX));
  const slugs = keys.map((key) => key.slice(PREFIX.length)).sort();
  const problems = Object.fromEntries(slugs.map((slug) => [slug, read(slug)]));
  return `${JSON.stringify({ kind: KIND, format: FORMAT, problems }, null, 2)}\n`;
}

// Returns the problems in an exported file, once all of it is known to be sound.
export function parseExport(text) {
  const file = parse(text);
  if (file?.kind !== KIND) throw new Error("it is not a file that Export wrote");
  if (file.format !== FORMAT) throw new Error(`it is not in format ${FORMAT}, the one that this site reads`);
  const problems = isObject(file.problems) && Object.entries(file.problems);
  if (!problems || !problems.every(([slug, entry]) => /^[a-z]\w{0,99}$/.test(slug) && isEntry(entry)))
    throw new Error("it is damaged");
  return problems;
}

// A draft that is here stays in the editor, and the other joins the earlier ones. Says if it did.
export function merge(slug, incoming) {
  let differs;
  update(slug, (entry) => {
    for (const old of [...incoming.earlier].reverse()) keep(entry, old, old.why);
    differs = Boolean(entry.text && incoming.text && entry.text !== incoming.text);
    if (differs) keep(entry, incoming, "Imported");
    else if (!entry.text) Object.assign(entry, { text: incoming.text, starter: incoming.starter, saved: incoming.saved });
    entry.solved ??= incoming.solved;
  });
  return differs;
}
