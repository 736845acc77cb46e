// Starts the editor on a problem page, and the progress marks on the index. See editor/.
(() => {
  const folder = new URL("editor/", document.currentScript.src);
  for (const [selector, module] of [[".k-editor", "main.js"], [".k-progress", "progress.js"]]) {
    const root = document.querySelector(selector);
    if (root) import(new URL(module, folder)).then(({ start }) => start(root));
  }
})();
