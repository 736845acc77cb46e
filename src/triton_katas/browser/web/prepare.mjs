// Turns the installed packages into the files that the site serves: node prepare.mjs WHEEL OUT
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { loadPyodide } from "pyodide";

const [wheel, out] = process.argv.slice(2);
const pyodideFile = (name) => join("node_modules", "pyodide", name);

await build({
  entryPoints: ["codemirror.js"],
  outfile: join(out, "codemirror.js"),
  bundle: true,
  minify: true,
  format: "esm",
});

// As .js, since some hosts do not know .mjs and a browser refuses a module of another type.
copyFileSync(pyodideFile("pyodide.mjs"), join(out, "pyodide.js"));
copyFileSync(pyodideFile("pyodide.asm.mjs"), join(out, "pyodide.asm.js"));
const { info } = JSON.parse(readFileSync(pyodideFile("pyodide-lock.json"), "utf8"));
writeFileSync(join(out, "pyodide-lock.json"), JSON.stringify({ info, packages: {} }));
// Compressed here, so that the download is small whatever the host does.
const wasm = readFileSync(pyodideFile("pyodide.asm.wasm"));
writeFileSync(join(out, "pyodide.wasm.gzip"), gzipSync(wasm, { level: 9 }));

// Only this Python can write its own bytecode, which spares each reader seconds of compiling.
const pyodide = await loadPyodide();
const precompile = pyodide.runPython(`${readFileSync("precompile.py", "utf8")}\nprecompile`);
const archives = { "python_stdlib.zip": pyodideFile("python_stdlib.zip"), "numpy.zip": wheel };
for (const [name, source] of Object.entries(archives)) {
  pyodide.FS.writeFile("/in.zip", readFileSync(source));
  precompile("/in.zip", "/out.zip");
  writeFileSync(join(out, name), pyodide.FS.readFile("/out.zip"));
}

const notices = [
  `Pyodide ${pyodide.version}: Mozilla Public License 2.0, https://mozilla.org/MPL/2.0/\n` +
    "Its source is at https://github.com/pyodide/pyodide. It contains CPython, under the PSF " +
    "License, https://docs.python.org/3/license.html",
  "NumPy: BSD 3-Clause. Its licences are inside numpy.zip, under *.dist-info/licenses/.",
];
const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
for (const [folder, { version }] of Object.entries(packages)) {
  if (!folder || !existsSync(folder) || /(esbuild|@types|\/ws$)/.test(folder)) continue;
  for (const name of readdirSync(folder).filter((name) => /^licen[cs]e/i.test(name))) {
    const title = `${folder.replace("node_modules/", "")} ${version}`;
    notices.push(`${title}\n\n${readFileSync(join(folder, name), "utf8").trim()}`);
  }
}
writeFileSync(join(out, "LICENSES.txt"), `${notices.join(`\n\n${"-".repeat(72)}\n`)}\n`);
