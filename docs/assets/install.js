// A site that was not told its address installs its wheel from wherever the browser found it.
for (const aside of document.querySelectorAll(".k-install [data-download]")) {
  const box = aside.closest(".k-install");
  const { href } = box.querySelector("a[download]");
  const quoted = /^[\w@%+=:,./-]+$/.test(href) ? href : `'${href.replaceAll("'", "%27")}'`;
  box.querySelector("[data-source]").textContent = quoted;
  aside.remove();
}
