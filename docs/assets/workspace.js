// The tabs of a problem's page, its anchors and the divider between its panes. See workspace.css.
(() => {
  const work = document.querySelector(".k-work");
  if (!work) return;
  const [reading, bench, list] = [".k-reading", ".k-bench", ".k-tabs__list"].map((part) => work.querySelector(part));
  const tabs = [...list.children];
  const panels = tabs.map((tab) => work.querySelector(tab.hash));

  function open(panel) {
    tabs.forEach((tab, i) => {
      const chosen = panels[i].toggleAttribute("data-open", panels[i] === panel);
      tab.setAttribute("aria-selected", chosen);
      tab.tabIndex = chosen ? 0 : -1;
      if (chosen) list.scrollLeft = tab.offsetLeft - list.offsetLeft - (list.clientWidth - tab.offsetWidth) / 2;
    });
  }

  // The address names the tab, so that a reload keeps it, but Back does not walk through the tabs.
  function choose(tab) {
    const panel = panels[tabs.indexOf(tab)];
    open(panel);
    history.replaceState(history.state, "", tab.hash);
    tab.focus({ preventScroll: true });
    if (panel.getBoundingClientRect().top < list.getBoundingClientRect().top) panel.scrollIntoView();
  }

  function reveal(hash) {
    const target = document.getElementById(hash.slice(1));
    if (!work.contains(target)) return hash || open(panels[0]);
    const panel = target.closest(".k-panel");
    if (panel) open(panel);
    for (let fold = target; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    // A section that is all one fold is not reached until that is open.
    const next = target.nextElementSibling;
    if (target.matches("h2") && next?.matches("details:not(.k-hint)")) next.open = true;
    // The starter's listing gives way to the editor.
    (target.getClientRects().length ? target : bench).scrollIntoView();
  }

  function makeTabs() {
    for (const fold of work.querySelectorAll(".k-spoiler")) fold.replaceWith(...[...fold.children].slice(1));
    list.setAttribute("role", "tablist");
    tabs.forEach((tab, i) => {
      tab.id = `${panels[i].id}-name`;
      tab.setAttribute("role", "tab");
      tab.setAttribute("aria-controls", panels[i].id);
      panels[i].setAttribute("role", "tabpanel");
      panels[i].setAttribute("aria-labelledby", tab.id);
      panels[i].tabIndex = 0;
    });
    list.addEventListener("keydown", (event) => {
      const now = tabs.indexOf(event.target);
      const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: -1, " ": now }[event.key];
      if (next === undefined || modified(event)) return;
      event.preventDefault();
      choose(tabs.at(next % tabs.length));
    });
    work.addEventListener("click", (event) => {
      const link = event.target.closest("a[href]");
      if (!link || modified(event)) return;
      if (tabs.includes(link)) {
        event.preventDefault();
        choose(link);
      } else if (link.hash && link.href.split("#")[0] === location.href.split("#")[0]) {
        reveal(link.hash); // first, so that the browser can move the focus there
      }
    });
    addEventListener("hashchange", () => reveal(location.hash));
    // A search result may name the anchor that the address has already.
    document.querySelector(".md-search")?.addEventListener("click", (event) => {
      if (event.target.closest("a")?.href === location.href) reveal(location.hash);
    });
    open(panels[0]);
    reveal(location.hash);
  }

  function modified(event) {
    return event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  }

  function makeDivider() {
    const [LEAST, USUAL, MOST, KEY] = [30, 45, 65, "triton-katas:split"]; // the reading side's share, of 100
    const divider = Object.assign(document.createElement("div"), { className: "k-divider", tabIndex: 0 });
    const attributes = { role: "separator", "aria-label": "Width of the reading side", "aria-orientation": "vertical", "aria-valuemin": LEAST, "aria-valuemax": MOST };
    for (const [name, value] of Object.entries(attributes)) divider.setAttribute(name, value);
    // A browser may refuse storage. The width then lasts for this page.
    const stored = (use) => { try { return use(localStorage); } catch { return null; } };
    let share;
    const place = (wanted) => {
      share = Math.min(MOST, Math.max(LEAST, wanted));
      work.style.setProperty("--k-split", `${share}%`);
      divider.setAttribute("aria-valuenow", Math.round(share));
    };
    const move = (wanted) => {
      place(wanted);
      stored((storage) => storage.setItem(KEY, share));
    };
    divider.onpointerdown = (event) => {
      event.preventDefault(); // or the drag would select text
      divider.setPointerCapture(event.pointerId);
    };
    divider.onpointermove = (event) => {
      if (divider.hasPointerCapture(event.pointerId)) move((100 * event.clientX) / work.clientWidth);
    };
    divider.ondblclick = () => move(USUAL);
    divider.onkeydown = (event) => {
      const wanted = { ArrowLeft: share - 5, ArrowRight: share + 5, Home: LEAST, End: MOST, Enter: USUAL }[event.key];
      if (wanted && !modified(event)) move(wanted);
    };
    place(Number(stored((storage) => storage.getItem(KEY))) || USUAL);
    reading.after(divider);
  }

  makeDivider();
  makeTabs();
})();
