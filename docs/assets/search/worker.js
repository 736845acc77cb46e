// Stands between the search box and the theme's worker, which ranks by words alone. A page that the
// query names, or the entry for an error that it quotes, is put first. site/search.py writes known.js.
const [SETUP, QUERY, RESULT] = [0, 2, 3]; // the types of the theme's messages
const ERROR_INDEX = "guides/errors/";
const QUOTED_KERNEL = /\bat \d+:\d+:.*?\s\^(?=\s|$)/gs; // whose names and comments may say anything
const MOST_WORDS = 10;
const FILLER = /^(.{1,2}|the|and|but|are|was|has|not|for|from|with)$/i;

const sections = new Map(); // by location
const named = new Map(); // the locations of pages, by `squeezed` name
const asked = []; // queries that await their results

const pageOf = (location) => location.split("#")[0];
const squeezed = (text) => text.toLowerCase().replace(/[^a-z0-9]/g, "");
const letters = (text) => squeezed(text).replace(/\d/g, ""); // as in grader/further_reading.py

function learn(docs) {
  for (const doc of docs) sections.set(doc.location, { ...doc });
  const add = (name, location) => named.set(squeezed(name), new Set(named.get(squeezed(name))).add(location));
  const pages = docs.filter(({ location }) => /^[^#]+$/.test(location));
  // In this order, since one problem's slug may be another's second name.
  for (const { location } of pages) add(location.split("/").at(-2), location);
  for (const { location, title } of pages) add(title.replace(/<.*?>|&\w+;/g, ""), location);
  for (const [location, names] of Object.entries(KNOWN.names)) {
    for (const name of names) add(name, location);
    const page = pages.find((each) => each.location === location);
    if (page) page.title += ` <small>${names.join(", ")}</small>`; // for queries with more words
  }
}

// The piece that ends last wins, since a traceback quotes code before it gives its reason.
function errorEntry(query) {
  const text = letters(query.replace(QUOTED_KERNEL, ""));
  const found = KNOWN.errors.filter(([piece]) => text.includes(piece));
  const end = ([piece]) => text.lastIndexOf(piece) + piece.length;
  const last = found.sort((a, b) => end(b) - end(a) || b[0].length - a[0].length)[0];
  return last ? [`${ERROR_INDEX}#${last[1]}`] : [];
}

// The engine reads : ^ ~ + - * and quotes as operators, and fails on most messages.
function plain(query) {
  // A traceback ends with its reason: after the last ^ under a line of code, or the error's type.
  const parts = query.split(/\s[~^]*\^[~^]*|[\w.]*(?:Error|OutOfResources)\w*[:(]/);
  const reason = parts.findLast((part) => /\w/.test(part)) ?? query;
  const words = reason.match(/[\p{L}\p{N}_@]+(?:\.\d+)*/gu) ?? [];
  if (words.length < 4) return words.join(" ");
  // Each word also matches as a prefix, so in a sentence the short ones would match everything.
  return words.filter((word) => !FILLER.test(word)).slice(0, MOST_WORDS).join(" ");
}

// A result is a page with its sections. The theme folds away those that score less than the first.
function result(location) {
  const shown = (each) => {
    const { title, text } = sections.get(each);
    return { location: each, title, text: text.match(/<p>.*?<\/p>/s)?.[0] ?? "", score: 1, terms: {} };
  };
  return [...new Set([location, pageOf(location)])].map(shown);
}

function ranked(query, results) {
  const first = [...(named.get(squeezed(query)) ?? errorEntry(query))].filter((each) => sections.has(each));
  const others = results.filter(([{ location }]) => !first.map(pageOf).includes(pageOf(location)));
  return [...first.map(result), ...others];
}

// This listener comes before the theme's, which sees the message as it is left here.
addEventListener("message", ({ data: message }) => {
  if (message.type === SETUP) learn(message.data.docs);
  if (message.type !== QUERY) return;
  asked.push(message.data);
  message.data = plain(message.data);
});

const post = self.postMessage.bind(self);
self.postMessage = (message) => {
  if (message.type === RESULT) message.data.items = ranked(asked.shift(), message.data.items);
  post(message);
};

importScripts("known.js", `../javascripts/workers/${new URL(location).searchParams.get("theme")}`);
