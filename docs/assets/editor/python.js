// Starts Python in this worker, with NumPy, Triton's source and the grader on its path.
import { fetched, located } from "./runtime.js";

const FILES = ["pyodide-lock.json", "pyodide.wasm.gzip", "python_stdlib.zip", "numpy.zip", "python.zip"];

export async function startPython(report) {
  const files = await located();
  const [[lock, wasm, library, ...packages], { loadPyodide }, { default: createPyodideModule }] = await Promise.all([
    fetched(files, FILES, report),
    import(files["pyodide.js"].url),
    import(files["pyodide.asm.js"].url),
  ]);

  // Pyodide fetches these two itself, and gets what we already have. Nothing else is to be fetched.
  self.fetch = async (url) => {
    if (String(url).endsWith("python_stdlib.zip")) return new Response(library);
    if (!String(url).endsWith("pyodide.asm.wasm")) throw new Error("there is no network here");
    const unpacked = new Blob([wasm]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(unpacked, { headers: { "Content-Type": "application/wasm" } });
  };
  const pyodide = await loadPyodide({
    createPyodideModule,
    indexURL: new URL(".", files["pyodide.js"].url).href,
    lockFileContents: new TextDecoder().decode(lock),
    jsglobals: Object.create(null),
    stdin: () => null,
  });
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  for (const archive of packages) pyodide.unpackArchive(archive, "zip", { extractDir });
  return pyodide;
}
