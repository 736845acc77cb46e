// Shows the picture of the reader's kernel. It was drawn in the process that ran their file, which
// may be anyone's, so only the markup that site/picture/ writes is let into the page.
import { element } from "./dom.js";

const TAGS = new Set(`b br button circle code defs details div g input katas-picture label li ol p path
  pattern rect script span summary svg text`.split(/\s+/));
const ATTRIBUTES = /^(aria-.*|data-.*|[xy]|c[xy]|d|r|autocomplete|checked|class|fill|height|hidden|id|max|min|name|open|patternunits|role|style|tabindex|transform|type|value|viewbox|width)$/i;
const REMOTE = /url\((?!#)|image|\\/i;

export const note = (...parts) => element("p", { className: "k-pic__note" }, ...parts);

export function showPicture(place, { html, ran, why_not }, heading, action) {
  if (!html) return place.replaceChildren(note(`No picture: ${why_not} `, action));
  const title = element("p", { className: "k-editor__title" }, `${heading} `, action);
  place.replaceChildren(title, cleaned(html).content, note(`Traced from your code in the CPU interpreter: ${ran}.`));
}

function cleaned(html) {
  const template = element("template", { innerHTML: html });
  for (const node of template.content.querySelectorAll("*")) {
    for (const { name, value } of [...node.attributes]) {
      const fetches = /^(style|fill)$/.test(name) && REMOTE.test(value);
      if (!ATTRIBUTES.test(name) || fetches) node.removeAttribute(name);
    }
    if (!TAGS.has(node.localName)) node.remove();
    else if (node.localName === "script") node.replaceWith(cleanedData(node.textContent));
  }
  return template;
}

// picture.js puts some of these strings into the page as markup.
function cleanedData(json) {
  const clean = (_, value) => (typeof value === "string" && value.includes("<") ? cleaned(value).innerHTML : value);
  return element("script", { type: "application/json" }, JSON.stringify(JSON.parse(json, clean)));
}
