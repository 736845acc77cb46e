// Makes elements. A string is always text, never markup.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, properties = {}) =>
  element("button", { type: "button", className: "k-button", onclick, ...properties }, label);

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// Returns the pieces of a text, with what stands in backticks as code.
export const withCode = (text) =>
  text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? element("code", {}, part) : part));

// Shows one message of each topic in an alert region. With no text, it takes that one away.
export function notify(region, topic, text, ...actions) {
  const old = region.querySelector(`[data-topic="${topic}"]`);
  if (text && !actions.length && old?.textContent === text) return;
  old?.remove();
  if (!text) return;
  const notice = element("p", { className: "k-notice" }, element("span", {}, text), ...actions);
  notice.dataset.topic = topic;
  region.append(notice);
}
