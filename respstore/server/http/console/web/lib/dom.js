// Builds elements. Strings always become text nodes, so no key or value can turn into markup.

/** `h("a.big", { href, onclick }, "text")`. Attributes are optional, and null children are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return furnish(element, rest);
}

export function svg(tag, ...rest) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), rest);
}

/** Replace an element's children, and leave them alone if that would change nothing. */
export function fill(element, ...children) {
  const wanted = document.createDocumentFragment();
  for (const child of present(children)) wanted.append(child);
  const old = element.childNodes;
  const isSame = (node, index) => node.isEqualNode(old[index]);
  // What stays keeps the focus and the text that the user has selected.
  if (old.length !== wanted.childNodes.length || ![...wanted.childNodes].every(isSame)) {
    element.replaceChildren(wanted);
  }
}

export function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

function furnish(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of present(rest)) element.append(child);
  return element;
}
