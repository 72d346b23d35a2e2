// Builds and updates elements. A string only ever becomes a text node or an attribute's value, never markup.

export const byId = (id) => document.getElementById(id);

// h builds an element: h("p.quiet", {title: "Why"}, "text", child). The attributes are optional.
// An attribute or a child that is false, null or undefined is left out.
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const { onclick = null, ...attributes } = content[0]?.constructor === Object ? content.shift() : {};
  element.onclick = onclick;
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) setAttribute(element, name, value);
  }
  element.append(...content.flat(Infinity).filter((child) => present(child) && child !== ""));
  return element;
}

// show gives an element new content. It keeps the nodes that are still wanted, so that an update takes away neither
// the focus nor a selection. Siblings that come and go are told apart by data-key.
export function show(element, ...content) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  morph(element, h("div", content));
  // A node that is moved loses the focus. That of one that has gone passes to the region around it.
  if (focused && focused !== document.activeElement) {
    (focused.isConnected ? focused : (element.closest("[tabindex]") ?? byId("overview"))).focus({ preventScroll: true });
  }
}

// setChildren moves no node that is already in its place.
export function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) {
    if (!wanted.has(node)) node.remove();
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const present = (value) => value !== false && value != null;

const identity = (node) => `${node.nodeName} ${node.className} ${node.dataset?.key}`;

function morph(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  setChildren(parent, [...model.childNodes].map((wanted) => {
    const node = spare.get(identity(wanted))?.shift();
    if (node) update(node, wanted);
    return node ?? wanted;
  }));
}

function update(node, wanted) {
  if (node instanceof Text) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  node.onclick = wanted.onclick;
  morph(node, wanted);
}

function setAttribute(element, name, value) {
  // The content security policy allows styles through the object model alone.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}
