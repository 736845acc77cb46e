// Code in a link's fragment, which browsers send to no server. site/playground.py writes it too.
import { Draft } from "./draft.js";
import { notify } from "./dom.js";
import * as store from "./store.js";

const MARK = "#code=";
const MOST_BYTES = 2 ** 20;
const EDITED = "Edited from a link";

export const holdsCode = (url) => new URL(url).hash.startsWith(MARK);

export async function linkTo(text) {
  const blob = new Blob([text]);
  if (blob.size > MOST_BYTES) throw new Error("it is over 1 MiB");
  const packed = await new Response(blob.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  return new URL(MARK + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.origin + location.pathname).href;
}

export async function codeIn(url) {
  let size = 0;
  const limited = new TransformStream({
    transform(chunk, next) {
      if ((size += chunk.length) > MOST_BYTES) next.error();
      else next.enqueue(chunk);
    },
  });
  try {
    const base64 = decodeURIComponent(new URL(url).hash.slice(MARK.length)).replaceAll("-", "+").replaceAll("_", "/");
    const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
    const text = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limited)).text();
    return text.replace(/\r\n?/g, "\n"); // as the editor would
  } catch {
    throw new Error(size > MOST_BYTES ? "its code is over 1 MiB" : "it is damaged, or was cut short");
  }
}

// Keeps the edits to a link's code as one of the earlier drafts, and leaves the draft itself alone.
export class Borrowed extends Draft {
  get key() {
    return (this.link ??= this.slug + location.hash);
  }

  resume() {
    return store.ofThisTab(this.key);
  }

  save(text, why) {
    // Typing goes on in one entry. A text that was replaced whole stays.
    if (why) this.superseded = null;
    else if (!this.unsaved) this.superseded = this.text;
    Object.assign(this, { text, unsaved: true });
    store.ofThisTab(this.key, text);
    this.attempt(() => {
      const entry = store.update(this.slug, (entry) => {
        entry.earlier = entry.earlier.filter((old) => old.why !== EDITED || old.text !== this.superseded);
        if (text !== this.starter) store.keep(entry, { text, saved: new Date().toISOString() }, EDITED);
      });
      this.unsaved = false;
      notify(this.notices, "storage", "");
      return entry;
    });
  }

  lookAgain() {
    this.attempt(() => store.read(this.slug));
  }

  show({ earlier }) {
    const kept = earlier.some(({ text }) => text === this.text) ? "Kept in Earlier drafts" : "From a link";
    this.root.querySelector(".k-editor__saved").textContent = this.unsaved ? "Not saved" : kept;
    this.list(earlier);
  }
}
