/* Users' text only ever becomes text nodes here. */

function element(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function shape(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function note(text) {
  return text && element("p", {}, text);
}

/* The words for a code are those of its filter. */
function labelsOf(filter) {
  const options = document.querySelector("#filters").elements[filter].options;
  return new Map([...options].slice(1).map((option) => [option.value, option.text]));
}

const [STATUSES, CAUSES] = ["status", "cause"].map(labelsOf);

function statusBadge(status) {
  return element("span", { class: `status ${status}` }, STATUSES.get(status));
}

function unpack(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(json).json();
}
