// Copy buttons and code notes. Pages stay readable without this script.
(() => {
  // The theme does the copying, but left to itself it would drop the file's last newline.
  for (const button of document.querySelectorAll(".k-copy")) {
    const code = document.querySelector(button.dataset.clipboardTarget);
    button.dataset.clipboardText = code.textContent;
    button.removeAttribute("data-clipboard-target");
  }

  // A mark in the solution opens its note under the line, instead of jumping to the walkthrough.
  for (const mark of document.querySelectorAll(".k-marks > .k-mark")) {
    const popup = document.createElement("span");
    popup.className = "k-popup";
    popup.append(...[...document.querySelector(mark.hash).cloneNode(true).children].slice(1));
    const button = document.createElement("button");
    Object.assign(button, { type: "button", className: mark.className, ariaLabel: mark.ariaLabel });
    button.dataset.note = mark.dataset.note;
    button.ariaExpanded = "false";
    button.addEventListener("click", () => {
      if (popup.isConnected) popup.remove();
      else button.closest(".k-line").after(popup);
      button.ariaExpanded = String(popup.isConnected);
    });
    mark.replaceWith(button);
  }

  // What scrolls must be reachable by keyboard.
  const focusable = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.tabIndex = 0;
    }
  });
  addEventListener("load", () => {
    const scrollers = ".md-typeset :is(pre > code, pre > samp, .md-typeset__scrollwrap, .k-maths)";
    document.querySelectorAll(scrollers).forEach((element) => focusable.observe(element));
  });
})();
