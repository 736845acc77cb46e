// The theme's search waits for a key, which a paste by mouse or touch never presses. See search/.
document.querySelector("[data-md-component=search-query]")?.addEventListener("input", (event) => {
  event.target.dispatchEvent(new KeyboardEvent("keyup"));
});
