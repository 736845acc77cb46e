// Finds and fetches the large files. Their addresses change with their content, so they are kept.

const INDEX = new URL("runtime.json", import.meta.url);
const CACHE = `triton-katas ${INDEX.pathname}`;

async function get(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

// Returns each file's `url` and `size`, by name.
export async function located() {
  const files = await (await get(INDEX, { cache: "no-cache" })).json();
  for (const file of Object.values(files)) file.url = new URL(file.url, INDEX).href;
  return files;
}

// Returns the bytes of the named files. `report` hears how many have come, and of how many.
export async function fetched(files, names, report) {
  const total = names.reduce((sum, name) => sum + files[name].size, 0);
  let done = 0;
  const cache = await openCache(Object.values(files).map(({ url }) => url));
  const loads = names.map((name) => load(files[name], cache, (bytes) => report((done += bytes), total)));
  return Promise.all(loads);
}

// With no cache, or a full one, the browser's ordinary one is all there is.
async function openCache(current) {
  try {
    const cache = await caches.open(CACHE);
    for (const old of await cache.keys()) if (!current.includes(old.url)) await cache.delete(old);
    return cache;
  } catch {
    return undefined;
  }
}

// As in a file's address. Code that ran here, which may have come in a link, can write to the cache.
async function digest(bytes) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes), 0, 8);
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function load({ url, size }, cache, count) {
  const kept = await cache?.match(url).then((found) => found?.arrayBuffer()).catch(() => {});
  if (kept && url.includes(`/${await digest(kept)}/`)) {
    count(size);
    return kept;
  }
  const counting = new TransformStream({
    transform(chunk, next) { count(chunk.length); next.enqueue(chunk); },
  });
  const bytes = await new Response((await get(url)).body.pipeThrough(counting)).arrayBuffer();
  if (bytes.byteLength !== size) throw new Error(`${url} came incomplete`);
  await cache?.put(url, new Response(bytes)).catch(() => {});
  return bytes;
}
