// Lists the holders for the items of the CIS benchmark.

/** @type {List<CisHolder>} */
const cisList = {
  pick(query) {
    /** @type {((holder: CisHolder) => boolean)[]} */
    const tests = [
      query.test("holds", (it, wanted) => it.items.includes(wanted)),
      query.test("may-hold", (it, wanted) => it.possible.includes(wanted)),
      (it) => query.covers(it),
    ];
    return data.cisHolders.filter((holder) => tests.every((test) => test(holder)));
  },
  draw: ({ name, cluster, items, possible }) =>
    make(
      "tr",
      make("th", name),
      cell("Cluster", clusterLink(cluster)),
      cell("Holds", items.join(", ")),
      cell("May hold", possible.join(", ")),
    ),
};
