// Lists the people and pipelines that hold access, and all the access of one of them.

/** @typedef {Personal & { party: Party }} Grant */

/** The levels of access, from the highest. Access that cannot be used comes after them. */
const LEVELS = [
  "admin",
  "can become admin",
  "may be admin",
  "unknown",
  "write",
  "read",
  "node",
  "sign-in only",
];

/**
 * @param {Privilege} privilege
 * @param {Way} [way]
 */
function rankOf(privilege, way) {
  if (way?.usable === "no") return LEVELS.length;
  return Math.min(
    LEVELS.indexOf(privilege.level),
    privilege.admin ? LEVELS.indexOf("may be admin") : Infinity,
  );
}

/**
 * @param {Privilege} privilege
 * @param {Way} [way]
 */
function drawLevel(privilege, way) {
  const rank = rankOf(privilege, way);
  const isInDoubt = privilege.admin === "may-be-admin" && LEVELS[rank] !== "can become admin";
  const note =
    way?.usable === "no"
      ? "cannot use it"
      : [isInDoubt && "may be admin", way?.usable === "unknown" && "not certain"]
          .filter(Boolean)
          .join(", ");
  return make(
    "span",
    make(`span.level.rank-${rank}`, privilege.level),
    note && " ",
    note && make("small", note),
  );
}

/** @param {LastUse} lastUse */
function drawLastUse({ state, date }) {
  if (!date) return make("span.none", "unknown");
  return state === "on"
    ? make("time", date)
    : make("span.dormant", "none since ", make("time", date));
}

/**
 * Returns the latest sign-in. If there is none and one use is unknown, the result is unknown too.
 * @param {Grant[]} grants
 */
function latestUse(grants) {
  /** @param {LastUse} use */
  const order = (use) => `${["none-since", "unknown", "on"].indexOf(use.state)}${use.date}`;
  return grants.map((it) => it.lastUse).reduce((a, b) => (a === b || order(a) > order(b) ? a : b));
}

/**
 * Returns a test of whether a privilege has the level that a query asks for.
 * @param {Query} query
 * @returns {(privilege: Privilege) => boolean}
 */
function levelTest(query) {
  const isAnyAdmin = (/** @type {Privilege} */ it) => rankOf(it) <= LEVELS.indexOf("may be admin");
  return query.test("level", (it, wanted) =>
    wanted === "any-admin" ? isAnyAdmin(it) : it.level === wanted,
  );
}

/**
 * Returns a test of whether access matches a query. Access that cannot be used has no level.
 * @param {Query} query
 * @returns {(party: Party, personal: Personal) => boolean}
 */
function grantTest(query) {
  const [hasLevel, anyLevel, use] = [
    levelTest(query),
    !query.filters.get("level"),
    query.filters.get("use"),
  ];
  return ({ row, way }, { privilege, lastUse }) =>
    (anyLevel || (way.usable !== "no" && hasLevel(privilege))) &&
    (!use || lastUse.state === use) &&
    query.covers(row);
}

/**
 * @param {Holder} holder
 * @param {Query} query
 * @returns {Grant[]}
 */
function grantsOf(holder, query) {
  const matches = grantTest(query);
  return holder.lists
    .flatMap((list) => list.parties)
    .flatMap((party) => {
      const personal = party.exceptions.get(holder) ?? party.usual;
      return matches(party, personal)
        ? { party, privilege: personal.privilege, lastUse: personal.lastUse }
        : [];
    });
}

/** @param {Grant} grant */
function rankOfGrant({ privilege, party }) {
  return rankOf(privilege, party.way);
}

/**
 * Lists the holders, with the highest access first. Each list of names is looked at once, because
 * thousands of people may each have access to thousands of clusters.
 * @type {List<Holder>}
 */
const holderList = {
  pick(query) {
    const matches = grantTest(query);
    /** @param {Party} party */
    const usualRank = (party) => rankOf(party.usual.privilege, party.way);
    const matching = new Map(
      data.nameLists.map((list) => {
        const parties = list.parties.filter((party) => matches(party, party.usual));
        // A search also finds holders by their groups and roles.
        const ways = query.words.length
          ? new Set(
              parties.flatMap(({ row, way }) => [
                row.principal,
                way.caller,
                ...way.links.map((it) => it.to),
              ]),
            )
          : [];
        return [
          list,
          {
            parties: parties.sort((a, b) => usualRank(a) - usualRank(b)),
            ways: [...ways].join(" ").toLowerCase(),
          },
        ];
      }),
    );
    const hasKind = query.test("kind", (/** @type {Holder} */ it, wanted) => it.kind === wanted);
    const ranked = [...data.holders.values()].filter(hasKind).map((holder) => {
      const lists = holder.lists.flatMap((list) => matching.get(list) ?? []);
      let rank = Infinity;
      if (
        !query.words.every(
          (word) => holder.text.includes(word) || lists.some((it) => it.ways.includes(word)),
        )
      )
        return { holder, rank };
      for (const { parties } of lists) {
        const usual = parties.find((party) => !party.exceptions.has(holder));
        if (usual) rank = Math.min(rank, usualRank(usual));
      }
      for (const party of holder.exceptions) {
        const own = party.exceptions.get(holder);
        if (own && matches(party, own)) rank = Math.min(rank, rankOf(own.privilege, party.way));
      }
      return { holder, rank };
    });
    const isPerson = (/** @type {Holder} */ it) => Number(it.kind === "person");
    const found = ranked.filter((it) => it.rank < Infinity);
    found.sort(
      (a, b) =>
        a.rank - b.rank ||
        isPerson(b.holder) - isPerson(a.holder) ||
        (a.holder.text < b.holder.text ? -1 : 1),
    );
    return found.map((it) => it.holder);
  },
  draw(holder, query) {
    const grants = grantsOf(holder, query);
    const doubt = (/** @type {Grant} */ it) =>
      rankOfGrant(it) + (it.party.way.usable === "yes" ? 0 : 0.5);
    const best = grants.reduce((a, b) => (doubt(b) < doubt(a) ? b : a));
    /** @param {(grant: Grant) => boolean} test */
    const clustersWith = (test) => new Set(grants.filter(test).map((it) => it.party.row.cluster));
    const [clusters, atBest] = [
      clustersWith(() => true),
      clustersWith((it) => rankOfGrant(it) === rankOfGrant(best)),
    ];
    const dormant = clusters.size - clustersWith((it) => it.lastUse.state !== "none-since").size;
    const callers = [...new Set(grants.flatMap((it) => it.party.way.caller ?? []))].join(", ");
    return make(
      "tr",
      make(
        "th",
        holderLink(holder),
        " ",
        make("small", kindOf(holder), callers && ` for ${callers}`),
      ),
      cell(
        "Highest access",
        drawLevel(best.privilege, best.party.way),
        atBest.size < clusters.size && make("small", ` in ${count(atBest.size, "cluster")}`),
      ),
      cell("Clusters", someClusters([...new Set([...atBest, ...clusters])])),
      cell(
        "Own last use",
        drawLastUse(latestUse(grants)),
        dormant > 0 &&
          dormant < clusters.size &&
          make("small.dormant", ` no sign-in seen in ${count(dormant, "cluster")}`),
      ),
    );
  },
};

/** @param {Holder} holder */
function kindOf({ kind }) {
  return { "iam-user": "IAM user", group: "group of callers" }[kind] ?? kind;
}

/** @param {Holder} holder */
function holderLink({ name }) {
  // A long ARN wraps after a colon or a slash.
  const parts = name.split(/(?<=[:/])/).flatMap((part) => [make("wbr"), part]);
  return link(make("span", ...parts), "person", name);
}

/** @type {List<Grant>} */
const grantList = {
  pick: (query) =>
    (query.holder ? grantsOf(query.holder, query) : []).sort(
      (a, b) => rankOfGrant(a) - rankOfGrant(b),
    ),
  draw({ party, privilege, lastUse }, query) {
    const { row, way } = party;
    const holders = query.holder ? [query.holder] : [];
    const through = [way.caller && `for ${way.caller}`, ...way.links.map((it) => it.to)]
      .filter(Boolean)
      .join(", then ");
    const isRoute = hasRoute(privilege, way);
    return make(
      "article.grant",
      make(
        "header",
        clusterLink(row.cluster),
        drawLevel(privilege, way),
        make(
          "span",
          privilege.rights,
          " ",
          !isRoute &&
            make(
              "small",
              [through, ...way.conditions, ...privilege.doubts].filter(Boolean).join("; "),
            ),
        ),
        make("span", make("small", "Own last use "), drawLastUse(lastUse)),
      ),
      isRoute && drawRoute({ party, privilege, holders }),
    );
  },
};
