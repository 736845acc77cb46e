// Starts the editor on a problem page, and the progress marks on the index. See editor/.
(() => {
  const folder = new URL("editor/", document.currentScript.src);
  for (const [selector, module] of [[".k-editor[data-judged]", "main.js"], [".k-progress", "progress.js"]]) {
    if (!document.querySelector(selector)) continue;
    // Unlike import(), this holds back the load event, so a page that has loaded shows its draft.
    const script = Object.assign(document.createElement("script"), { type: "module", src: new URL(module, folder) });
    document.head.append(script);
  }
})();
