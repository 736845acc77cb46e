// Starts the editor of a problem or of the playground, and the progress marks on the index. See editor/.
(() => {
  const folder = new URL("editor/", document.currentScript.src);
  const modules = { ".k-editor[data-judged]": "main.js", ".k-play .k-editor": "playground.js", ".k-progress": "progress.js" };
  for (const [selector, module] of Object.entries(modules)) {
    if (!document.querySelector(selector)) continue;
    // Unlike import(), this holds back the load event, so a page that has loaded shows its draft.
    const script = Object.assign(document.createElement("script"), { type: "module", src: new URL(module, folder) });
    document.head.append(script);
  }
})();
