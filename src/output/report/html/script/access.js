// Lists the roles and users of each cluster, and draws the routes to admin.

/** @typedef {{ party: Party, privilege: Privilege, holders: Holder[] }} Route */

/** A row names this many of its holders, and has the others behind a click. */
const HOLDERS_NAMED = 4;
const HOLDERS_PRINTED = 50;

/** @type {List<Row>} */
const rowList = {
  pick(query) {
    const hasLevel = levelTest(query);
    const listsWith = query.words.map(
      (word) => new Set(data.nameLists.filter((list) => list.text.includes(word))),
    );
    /** @param {Row} row */
    const isFound = (row) =>
      query.words.every(
        (word, at) =>
          textOf(row).includes(word) || row.parties.some((party) => listsWith[at].has(party.list)),
      );
    /** @param {Party} party */
    const hasOwnLevel = (party) =>
      [party.usual, ...party.exceptions.values()].some((it) => hasLevel(it.privilege));
    return data.rows.filter(
      (row) =>
        query.covers(row) &&
        (hasLevel(row.privilege) || row.parties.some(hasOwnLevel)) &&
        isFound(row),
    );
  },
  draw(row, query) {
    const everyone = row.parties.flatMap((party) =>
      party.list.holders.map((holder) => ({ party, holder })),
    );
    // Whoever the search names comes first.
    const words = query.words.filter((word) =>
      everyone.some((it) => it.holder.text.includes(word)),
    );
    const hits = (/** @type {Holder} */ holder) =>
      words.filter((word) => holder.text.includes(word)).length;
    if (words.length) everyone.sort((a, b) => hits(b.holder) - hits(a.holder));
    const found = everyone.filter(
      (it) => words.length && hits(it.holder) === hits(everyone[0].holder),
    );
    const named = Math.max(
      query.isPrint ? HOLDERS_PRINTED : HOLDERS_NAMED,
      Math.min(found.length, HOLDERS_PRINTED),
    );
    const lines = (/** @type {typeof everyone} */ some) =>
      some.map(({ party, holder }) => drawHolder(party, holder));
    const rest = make("details.rest", make("summary", `${everyone.length - named} more`));
    rest.addEventListener(
      "toggle",
      () => lines(everyone.slice(named)).forEach((line) => rest.append(line)),
      { once: true },
    );
    return make(
      "tr",
      make(
        "th",
        row.principal,
        " ",
        make("small", row.members.join(", ")),
        make("small", "Last use by anyone: ", drawLastUse(row.lastUse)),
      ),
      cell("Cluster", clusterLink(row.cluster)),
      cell(
        "Access",
        drawLevel(row.privilege),
        " ",
        make("small", [row.privilege.rights, ...row.privilege.doubts].filter(Boolean).join("; ")),
      ),
      cell(
        "Held by, with own last use",
        ...lines(everyone.slice(0, named)),
        everyone.length > named && rest,
      ),
    );
  },
};

/** @param {Row} row */
function textOf(row) {
  if (row.text) return row.text;
  const ways = row.parties.flatMap(({ way }) => [way.caller, ...way.links.map((it) => it.to)]);
  const { cluster, privilege } = row;
  row.text = [
    row.principal,
    ...row.members,
    cluster.id,
    cluster.account.label,
    privilege.level,
    privilege.rights,
    ...ways,
  ]
    .join(" ")
    .toLowerCase();
  return row.text;
}

/**
 * @param {Party} party
 * @param {Holder} holder
 */
function drawHolder({ row, way, usual, exceptions }, holder) {
  const { privilege, lastUse } = exceptions.get(holder) ?? usual;
  const doubt =
    way.usable === "no"
      ? ["cannot use it", ...way.conditions].join(": ")
      : way.usable === "unknown" && "not certain";
  const notes = [privilege.level !== row.privilege.level && privilege.level, doubt]
    .filter(Boolean)
    .join(", ");
  const name = way.caller ? link(way.caller, "person", holder.name) : holderLink(holder);
  return make(
    "p.holder",
    make("span", name, notes && make("small", ` ${notes}`)),
    " ",
    drawLastUse(lastUse),
  );
}

/**
 * @param {Privilege} privilege
 * @param {Way} way
 */
function hasRoute(privilege, way) {
  return privilege.steps.length > 0 && way.usable !== "no";
}

/**
 * Returns the routes to admin through a row. Holders who take the same steps share one route.
 * @param {Row} row
 * @returns {Route[]}
 */
function routesOf(row) {
  return row.parties.flatMap((party) => {
    /** @type {Map<Privilege, Holder[]>} */
    const alike = new Map();
    for (const holder of party.list.holders) {
      const { privilege } = party.exceptions.get(holder) ?? party.usual;
      if (hasRoute(privilege, party.way) && !alike.get(privilege)?.push(holder))
        alike.set(privilege, [holder]);
    }
    return [...alike].map(([privilege, holders]) => ({ party, privilege, holders }));
  });
}

/**
 * Draws a route as boxes, with a step on each arrow between them. It is an ordered list, so that a
 * screen reader reads it as a sentence.
 * @param {Route} route
 */
function drawRoute({ party: { row, way }, privilege, holders }) {
  const others = holders.length > 1 && make("small", ` and ${holders.length - 1} more`);
  const start = way.caller
    ? make("li.node.start", way.caller)
    : make("li.node.start", holderLink(holders[0]), others);
  const links = way.links.flatMap(({ step, to }) => [
    make("li.arrow", make("span", step)),
    make("li.node", to),
  ]);
  const steps = privilege.steps.flatMap(({ action, by }, at) => [
    make(
      action.length + by.length > 100 ? "li.arrow.long" : "li.arrow.step",
      make("span", `can ${action}`),
      " ",
      make("small", by),
    ),
    at + 1 < privilege.steps.length
      ? make("li.node.dot")
      : make("li.node.goal", `admin of ${row.cluster.name}`),
  ]);
  const doubts = [...way.conditions, ...privilege.doubts];
  const isCertain = way.usable === "yes" && privilege.admin !== "may-be-admin";
  const picture = make(
    links.length + steps.length > 10 ? "ol.route.tall" : "ol.route",
    start,
    ...links,
    ...steps,
  );
  picture.classList.toggle("doubtful", !isCertain);
  const caption = [!isCertain && "Not certain", doubts.join("; ")].filter(Boolean).join(": ");
  return make("figure", picture, caption && make("figcaption", ...prose(caption)));
}

/** @type {List<Route>} */
const routeList = {
  pick: (query) => query.cluster?.rows.flatMap(routesOf) ?? [],
  draw: (route) => make("article", drawRoute(route)),
};
