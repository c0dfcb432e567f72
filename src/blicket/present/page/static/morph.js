// Change the screen into new HTML, keeping the elements that stay, and so the focus, the caret and a drag.

const key = (node) => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.do ?? ""}`;

/** `edited` are the controls whose values the server has not seen yet. */
export function morph(target, html, edited) {
  const template = document.createElement("template");
  template.innerHTML = html;
  children(target, template.content, edited);
}

function children(parent, wanted, edited) {
  let next = parent.firstChild;
  for (const node of [...wanted.childNodes]) {
    const match = find(next, node);
    if (!match) {
      parent.insertBefore(node, next);
      continue;
    }
    removeUntil(next, match);
    update(match, node, edited);
    next = match.nextSibling;
  }
  removeUntil(next, null);
}

/** The search never passes the focused element, which a later node may want. */
function find(first, node) {
  for (let old = first; old; old = old.nextSibling) {
    if (key(old) === key(node)) return old;
    if (node.nodeType !== Node.ELEMENT_NODE || old.contains(document.activeElement)) break;
  }
  return null;
}

function removeUntil(node, last) {
  while (node !== last) {
    const next = node.nextSibling;
    node.remove();
    node = next;
  }
}

function update(old, node, edited) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  const { value, checked } = node;
  const isControl = old.matches("input:not([type=file]), textarea, select:not([data-own])");
  if (!old.isEqualNode(node)) {
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const each of node.attributes) {
      if (old.getAttribute(each.name) !== each.value) old.setAttribute(each.name, each.value);
    }
  } else if (!isControl && !old.querySelector("input, textarea, select")) {
    return;
  }
  const shown = { value: old.value, checked: old.checked };
  children(old, node, edited);
  if (!isControl) return;
  const right = edited.has(old) ? shown : { value, checked };
  if (old.value !== right.value) old.value = right.value;
  if (old.type === "checkbox") old.checked = right.checked;
}
