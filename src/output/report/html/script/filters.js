// Keeps the menus, the search box and the line that names the filter in step with the address.

/**
 * @param {string} name
 * @param {Iterable<string>} values
 * @param {(value: string) => string} label
 */
function fillMenu(name, values, label = (value) => value) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const labelled = [...new Set(values)].filter(Boolean).map((value) => [label(value), value]);
  labelled.sort(([a], [b]) => compare(a, b));
  for (const menu of all(`select[name=${name}]`)) {
    menu.replaceChildren(new Option("All", ""));
    for (const [text, value] of labelled) menu.append(new Option(text, value));
    /** @type {HTMLElement} */ (menu.parentElement).hidden = !labelled.length;
  }
}

function fillMenus() {
  const accounts = [...data.accounts.values()];
  const units = accounts.flatMap((account) => valuesOf("unit", { account }));
  fillMenu("team", hasTeams() ? data.clusters.map((cluster) => cluster.team ?? "") : []);
  fillMenu("account", data.accounts.keys(), (id) => labelOf("account", id));
  fillMenu("unit", units, (id) => labelOf("unit", id));
  fillMenu(
    "tag",
    data.clusters.flatMap((cluster) => [...(cluster.tags?.keys() ?? [])]),
  );
  const groupings = [
    hasTeams() && new Option(`team (tag ${data.teamTag})`, "team"),
    new Option("account"),
    units.length > 0 && new Option("unit"),
  ];
  for (const option of groupings) all("select[name=by]")[0]?.append(option || "");
}

/**
 * Sets every control from the address. A menu gains any value that it lacks, so that it never shows
 * "All" while a filter applies.
 * @param {URLSearchParams} filters
 */
function showFilters(filters) {
  const tag = filters.get("tag");
  const values = all("select[name=value]")[0];
  if (values && values.dataset.tag !== (tag ?? "")) {
    values.dataset.tag = tag ?? "";
    fillMenu("value", tag ? data.clusters.map((cluster) => cluster.tags?.get(tag) ?? "") : []);
  }
  for (const control of /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ (
    all("input, select")
  )) {
    const value =
      filters.get(control.name) ??
      (control instanceof HTMLSelectElement ? control.options[0].value : "");
    if (control.value === value) continue;
    control.value = value;
    if (control.value !== value) control.append(new Option(value, value, false, true));
  }
}

/**
 * Names the filters that apply, as in "team web, tag env=prod".
 * @param {URLSearchParams} filters
 */
function describeFilters(filters) {
  const named = [...filters].filter(([name, value]) => value && name !== "by" && name !== "value");
  const words = named.map(([name, value]) => {
    if (name === "q") return `search “${value}”`;
    if (name === "tag") return `tag ${[value, filters.get("value")].filter(Boolean).join("=")}`;
    if (name === "cause")
      return `cause “${data.causes.find((cause) => cause.id === value)?.title ?? value}”`;
    if (name === "unseen") return `not seen: ${data.unseen[Number(value)] ?? value}`;
    const menu = /** @type {HTMLSelectElement | undefined} */ (
      all("select").find((it) => it.getAttribute("name") === name)
    );
    const label = menu?.parentElement?.firstChild?.textContent?.trim().toLowerCase();
    return `${label ?? name} ${menu?.selectedOptions[0].text ?? value}`;
  });
  return words.join(", ");
}

/**
 * Returns the address that results from a change to one control.
 * @param {Address} address
 * @param {HTMLInputElement} control
 * @returns {Address}
 */
function afterChange({ view, id, filters }, { name, value }) {
  // A search of a view that lists nothing searches the whole report.
  const leaves = name === "q" && !["findings", "people", "access", "clusters"].includes(view);
  const changed = leaves ? withinScope(filters) : new URLSearchParams(filters);
  if (value) changed.set(name, value);
  else changed.delete(name);
  if (name === "tag") changed.delete("value");
  return leaves ? { view: "overview", id: "", filters: changed } : { view, id, filters: changed };
}
