// Lists the clusters, where their rosters may be incomplete, and their totals.

/** @type {List<Cluster>} */
const clusterList = {
  pick(query) {
    /** @type {((cluster: Cluster) => boolean)[]} */
    const tests = [
      query.test("migration", (it, wanted) => it.stage === wanted),
      query.test("policy", (it, wanted) => it.policies.includes(wanted)),
      query.test("unseen", (it, wanted) => it.unseen.includes(Number(wanted))),
      (it) => query.covers(it) && query.finds(it),
    ];
    return data.clusters.filter((cluster) => tests.every((test) => test(cluster)));
  },
  draw(cluster) {
    const heading = all("header", parse(cluster))[0];
    for (const text of [all("b", heading)[0], /** @type {Element} */ (heading.lastElementChild)]) {
      text.replaceChildren(link(text.textContent, "cluster", cluster.id));
    }
    return make("article.cluster", heading);
  },
};

/**
 * Lists why the chosen clusters may have holders that the page lacks. Only the choice of clusters
 * narrows this list.
 * @type {List<{ reason: number, clusters: Cluster[] } | GapLine[]>}
 */
const unseenList = {
  pick(query) {
    const reasons = data.unseen.map((_, reason) => ({
      reason,
      clusters: /** @type {Cluster[]} */ ([]),
    }));
    for (const cluster of data.clusters.filter((it) => query.covers(it))) {
      for (const reason of cluster.unseen) reasons[reason].clusters.push(cluster);
    }
    const essential = data.gapGroups.filter((group) => group.isEssential);
    const unlisted = essential
      .flatMap((group) => linesOf(group, query))
      .filter((line) => !line.cluster);
    const found = reasons
      .filter((it) => it.clusters.length)
      .sort((a, b) => b.clusters.length - a.clusters.length);
    return unlisted.length && !query.cluster ? [unlisted, ...found] : found;
  },
  draw(item) {
    if (Array.isArray(item)) {
      return make(
        "p",
        make("b", "Not seen: "),
        "the clusters of ",
        link("accounts or Regions that were not read", "coverage"),
        ".",
      );
    }
    const { reason, clusters } = item;
    const where =
      clusters.length > 1
        ? link(count(clusters.length, "cluster"), "clusters", "", { unseen: String(reason) })
        : someClusters(clusters);
    return make(
      "p",
      make("b", "Not seen"),
      " in ",
      where,
      ": ",
      ...prose(data.unseen[reason]),
      ".",
    );
  },
};

/**
 * Returns the values that a place has for a filter of the scope. A team that was not read is "".
 * @param {string} filter
 * @param {Place} place
 */
function valuesOf(filter, { cluster, account }) {
  if (!account) return [];
  if (filter === "team") return [cluster?.team ?? ""];
  // The root is left out, because every account is under it.
  return filter === "unit" ? account.units.filter((id) => !id.startsWith("r-")) : [account.id];
}

/**
 * @param {string} filter
 * @param {string} value
 */
function labelOf(filter, value) {
  if (filter === "account") return data.accounts.get(value)?.label ?? value;
  if (filter !== "unit") return value || "(not read)";
  // Units under different parents may have the same name.
  const name = data.unitNames.get(value);
  const isShared = [...data.unitNames].some(([id, other]) => other === name && id !== value);
  return isShared ? `${name} (${value})` : (name ?? value);
}

function hasTeams() {
  return data.clusters.some((cluster) => cluster.tags?.get(data.teamTag));
}

/** @type {List<{ by: string, value: string | null, counts: number[] }>} */
const totalList = {
  pick(query) {
    const by = query.filters.get("by") ?? (hasTeams() ? "team" : "account");
    const columns = all("#totals [data-of]");
    /** @type {Map<string | null, number[]>} */
    const rows = new Map([[null, columns.map(() => 0)]]);
    columns.forEach(({ dataset }, column) => {
      const own = new Query({
        view: "",
        id: "",
        filters: withinScope(query.filters, dataset.filter),
      });
      /** @type {(Place & { gaps?: number })[]} */
      const items =
        dataset.of === "gaps"
          ? data.gapGroups.flatMap((group) => linesOf(group, own))
          : (dataset.of === "clusters" ? clusterList : findingList).pick(own);
      for (const item of items) {
        for (const value of [null, ...valuesOf(by, item)]) {
          const counts = rows.get(value) ?? columns.map(() => 0);
          counts[column] += item.gaps ?? 1;
          rows.set(value, counts);
        }
      }
    });
    const order = [...columns.keys()].filter((at) => "sort" in columns[at].dataset).concat(0);
    const [whole, ...others] = [...rows].map(([value, counts]) => ({ by, value, counts }));
    others.sort(
      (a, b) =>
        order.map((at) => b.counts[at] - a.counts[at]).find(Boolean) ??
        ((a.value ?? "") < (b.value ?? "") ? -1 : 1),
    );
    return [whole, ...others];
  },
  draw({ by, value, counts }) {
    const tones = all("#totals [data-of]").map((column) => column.dataset.tone);
    /** @type {[string, number][]} */
    const stages = tones.flatMap((tone, at) => (tone ? [[tone, counts[at]]] : []));
    const label = value === null ? "Total" : labelOf(by, value);
    const name = make("th", value ? link(label, "overview", "", { [by]: value }) : label);
    const numbers = counts.map((number) => make(number ? "td" : "td.none", String(number)));
    return make(value === null ? "tr.total" : "tr", name, make("td", bar(stages)), ...numbers);
  },
};
