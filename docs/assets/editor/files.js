// Gives the reader a file, and takes one.
import { element } from "./dom.js";

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Returns a function that asks for a text file. `use` gets its text and name, and may throw.
export function picker(parent, { accept, mebibytes, use, refuse }) {
  const input = element("input", { type: "file", accept, hidden: true });
  input.addEventListener("change", async () => {
    const [file] = input.files;
    if (!file) return;
    try {
      use(await read(file, mebibytes), file.name);
    } catch (error) {
      refuse(error.message, file.name);
    }
    input.value = ""; // so that the same file can be chosen again
  });
  parent.append(input);
  return () => input.click();
}

async function read(file, mebibytes) {
  if (file.size > mebibytes * 2 ** 20) throw new Error(`it is larger than ${mebibytes} MiB`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    text = "\0";
  }
  if (text.includes("\0")) throw new Error("it is not UTF-8 text");
  if (!text.trim()) throw new Error("it is empty");
  return text.replace(/\r\n?/g, "\n");
}
