// Makes the elements that several lists use. Text from the data is only ever added as text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} selector A tag, and any classes, as in `span.tag.high`.
 * @param {...Child} children
 */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * Returns a link. The page adds the chosen clusters to its address whenever it is drawn.
 * @param {Child} text
 * @param {string} view
 * @param {string} id
 * @param {Record<string, string>} filters
 */
function link(text, view, id = "", filters = {}) {
  const anchor = make("a", text);
  anchor.setAttribute("href", formatAddress({ view, id, filters: new URLSearchParams() }));
  anchor.dataset.filter = String(new URLSearchParams(filters));
  return anchor;
}

/**
 * Returns a table cell, with the label that a narrow screen shows in place of its column's heading.
 * @param {string} label
 * @param {...Child} children
 */
function cell(label, ...children) {
  const element = make("td", ...children);
  element.dataset.label = label;
  return element;
}

/**
 * @param {number} number
 * @param {string} noun
 */
function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Returns a text in which pairs of backticks mark code.
 * @param {string} text
 */
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, at) => (at % 2 ? make("code", part) : part)) : [text];
}

/**
 * Parses the markup of an item, which the templates have escaped.
 * @param {Markup} item
 */
function parse(item) {
  const template = document.createElement("template");
  template.innerHTML = item.markup;
  const element = /** @type {HTMLElement} */ (template.content.firstElementChild);
  addCopyButtons(element);
  return element;
}

/** @param {ParentNode} within */
function addCopyButtons(within) {
  for (const command of all("pre > kbd", within)) command.after(make("button.copy", "Copy"));
}

/** @param {HTMLElement} button */
async function copyCommand(button) {
  const command = /** @type {HTMLElement} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(command.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // A page that is served without TLS has no `navigator.clipboard`.
    getSelection()?.selectAllChildren(command);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/**
 * Returns a stacked bar.
 * @param {[tone: string, length: number][]} parts
 */
function bar(parts) {
  const segments = parts
    .filter(([, length]) => length > 0)
    .map(([tone, length]) => {
      const segment = make(`i.${tone}`);
      segment.style.flexGrow = String(length);
      return segment;
    });
  return make("span.bar", ...segments);
}

/**
 * Names a cluster with its Region and account, which tell it from others of the same name.
 * @param {Cluster} cluster
 */
function clusterLink(cluster) {
  return make(
    "span",
    link(cluster.name, "cluster", cluster.id),
    " ",
    make("small", `${cluster.region}, ${cluster.account.label}`),
  );
}

/**
 * Names the first three of some clusters, and counts the others. If other clusters have the same
 * names, it names only the first, with its Region and account.
 * @param {Cluster[]} clusters
 */
function someClusters(clusters) {
  const isAmbiguous = clusters.slice(0, 3).some((it) => data.sharedNames.has(it.name));
  const named = clusters.slice(0, isAmbiguous ? 1 : 3);
  const links = named.flatMap((it) => [
    ", ",
    link(it.name, "cluster", it.id),
    isAmbiguous && ` (${it.region}, ${it.account.id})`,
  ]);
  const others = clusters.length - named.length;
  return make("span", ...links.slice(1), others > 0 && ` and ${count(others, "more cluster")}`);
}
