// "Read why": shows the part of the site that explains a finding, in place.
import { button, element } from "./dom.js";

export const SITE = new URL("../../", import.meta.url);

// Returns a button, and the place that it fills. `see` is relative to the site's root.
export function explanation(see, code) {
  const url = new URL(`./${see}`, SITE);
  if (!url.href.startsWith(SITE.href)) return [];
  const place = element("div", { className: "k-why", hidden: true });
  const link = element("p", {}, element("a", { href: url.href, target: "_blank" }, "Open this page in a new tab"));
  let loaded = false;
  const toggle = button("Read why", async () => {
    place.hidden = !place.hidden;
    toggle.ariaExpanded = String(!place.hidden);
    if (place.hidden || loaded) return;
    place.replaceChildren(element("p", {}, "Loading…"));
    try {
      place.replaceChildren(...(await excerpt(url, code)), link);
      loaded = true;
    } catch {
      place.replaceChildren(element("p", {}, "The explanation could not be loaded."), link);
    }
    place.firstChild.scrollIntoView({ block: "nearest" });
  }, { ariaExpanded: "false" });
  return [toggle, place];
}

async function excerpt(url, code) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const start = url.hash ? page.getElementById(decodeURIComponent(url.hash.slice(1))) : page.querySelector("article h1");
  const part = page.createElement("div");
  part.append(...section(start));
  for (const each of part.querySelectorAll("[href]"))
    Object.assign(each, { href: new URL(each.getAttribute("href"), url).href, target: "_blank" });
  for (const each of part.querySelectorAll("[src]")) each.src = new URL(each.getAttribute("src"), url).href;
  for (const each of part.querySelectorAll(".headerlink, .k-copy")) each.remove();
  for (const each of part.querySelectorAll("[id]:not(svg *)")) each.removeAttribute("id");
  for (const each of part.querySelectorAll("pre > :is(code, samp), table")) each.tabIndex = 0; // they scroll
  if (start.localName === "details") start.open = true;
  keepRowsAbout(code, part);
  return part.childNodes;
}

// A heading's section ends at the next heading of its rank or higher; a page's opening, at any.
function section(start) {
  const rank = (node) => Number(/^h(\d)$/.exec(node.localName)?.[1] ?? Infinity);
  const nodes = [start];
  if (rank(start) === Infinity) return nodes;
  const limit = rank(start) === 1 ? 6 : rank(start);
  for (let next = start.nextElementSibling; next && rank(next) > limit; next = next.nextElementSibling) nodes.push(next);
  return nodes;
}

// Of tables that list the findings, only this one's rows matter.
function keepRowsAbout(code, part) {
  const rows = [...part.querySelectorAll("tbody > tr")];
  const others = rows.filter((row) => ![...row.cells[0].querySelectorAll("code")].some((name) => name.textContent === code));
  if (others.length === rows.length) return;
  for (const row of others) row.remove();
  for (const table of part.querySelectorAll("table")) if (!table.tBodies[0].rows.length) table.remove();
}
