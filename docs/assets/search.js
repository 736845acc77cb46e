// Lets a pasted error message, or a whole traceback, find its entry in the error index.
(() => {
  const QUERY = 2; // the type of the theme's message to its search worker
  const MOST_WORDS = 10;
  const FILLER = /^(.{1,2}|the|and|but|are|was|has|not|for|from|with)$/i;

  // The search engine reads : ^ ~ + - * and quotes as operators, and fails on most messages.
  function plain(query) {
    // A traceback ends with its reason: after the last ^ under a line of code, or the error's type.
    const parts = query.split(/\s[~^]*\^[~^]*|[\w.]*(?:Error|OutOfResources)\w*[:(]/);
    const reason = parts.findLast((part) => /\w/.test(part)) ?? query;
    const words = reason.match(/[\p{L}\p{N}_@]+(?:\.\d+)*/gu) ?? [];
    if (words.length < 4) return words.join(" ");
    // Each word also matches as a prefix, so in a sentence the short ones would match everything.
    return words.filter((word) => !FILLER.test(word)).slice(0, MOST_WORDS).join(" ");
  }

  // The theme has no hook between its box and its worker, and the box should keep what was pasted.
  const post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (message, ...rest) {
    const isQuery = message?.type === QUERY && typeof message.data === "string";
    post.call(this, isQuery ? { ...message, data: plain(message.data) } : message, ...rest);
  };

  // The theme waits for a key, which a paste by mouse or touch never presses.
  document.querySelector("[data-md-component=search-query]")?.addEventListener("input", (event) => {
    event.target.dispatchEvent(new KeyboardEvent("keyup"));
  });
})();
