// Reads and writes the address of what the page shows, such as `#findings?team=web` or
// `#person/jane@example.com`. The address is the page's only state, so reload and Back restore it.
"use strict";

/**
 * `id` names the cluster, person, finding or rule that the view is about, and is otherwise empty.
 * @typedef {{ view: string, id: string, filters: URLSearchParams }} Address
 */

/** These filters choose clusters. They apply to every view, and links keep them. */
const SCOPE = ["team", "account", "unit", "tag", "value"];

/**
 * @param {string} hash
 * @returns {Address}
 */
function parseAddress(hash) {
  const [, view, id, query] = /^#?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const filters = new URLSearchParams(query);
  try {
    return { view, id: decodeURIComponent(id), filters };
  } catch {
    return { view, id, filters };
  }
}

/** @param {Address} address */
function formatAddress({ view, id, filters }) {
  const path = encodeURIComponent(id).replace(/%(2F|3A|40)/g, decodeURIComponent);
  const query = String(filters);
  return `#${view}${path && `/${path}`}${query && `?${query}`}`;
}

/**
 * Returns the clusters that `filters` choose, together with the filters in `more`.
 * @param {URLSearchParams} filters
 * @param {string | Record<string, string>} more
 */
function withinScope(filters, more = "") {
  const kept = new URLSearchParams([...filters].filter(([name]) => SCOPE.includes(name)));
  for (const [name, value] of new URLSearchParams(more)) kept.set(name, value);
  return kept;
}
