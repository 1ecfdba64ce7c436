// Unpacks the JSON that `data.rs` writes, and the lists that the markup holds as text.

/**
 * @typedef {{ id: string, label: string, units: string[] }} Account
 * @typedef {{ cluster?: Cluster, account?: Account }} Place
 * @typedef {{ markup: string, text?: string, element?: HTMLElement }} Markup
 * @typedef {Place & Markup & { cluster: Cluster, account: Account, id: string, name: string,
 *   region: string, tags: Map<string, string> | null, team: string | null, stage: string,
 *   policies: string[], unseen: number[], rows: Row[] }} Cluster
 * @typedef {Place & Markup & { severity: string, rule: string, status: string, rank: number,
 *   cause?: Cause, row?: Row }} Finding
 * @typedef {{ id: string, title: string, lead: number, isGuess: boolean, order: number }} Cause
 * @typedef {Place & { region: string | null, gaps: number }} GapLine
 * @typedef {Markup & { isEssential: boolean, isAccepted: boolean, lines: GapLine[] }} GapGroup
 * @typedef {{ level: string, rights: string, admin: string | null, doubts: string[],
 *   steps: { action: string, by: string }[] }} Privilege
 * @typedef {{ state: "on" | "none-since" | "unknown", date?: string }} LastUse
 * @typedef {{ privilege: Privilege, lastUse: LastUse }} Personal
 * @typedef {Place & Personal & { cluster: Cluster, principal: string, members: string[],
 *   parties: Party[], text?: string }} Row
 * @typedef {{ usable: string, caller: string | null, conditions: string[],
 *   links: { step: string, to: string }[] }} Way
 * @typedef {{ row: Row, list: NameList, way: Way, usual: Personal,
 *   exceptions: Map<Holder, Personal> }} Party
 * @typedef {Place & { cluster: Cluster, name: string, items: string[],
 *   possible: string[] }} CisHolder
 * @typedef {{ holders: Holder[], parties: Party[], text: string }} NameList
 * @typedef {{ name: string, kind: string, text: string, lists: NameList[],
 *   exceptions: Party[] }} Holder
 */

/**
 * Returns the markup of each item in a list.
 * @param {string} list
 */
function markupOf(list) {
  return (
    document.querySelector(`[data-list=${list}] > noscript`)?.textContent?.split("<!---->") ?? []
  );
}

function readData() {
  const json = JSON.parse(document.getElementById("data")?.textContent ?? "");
  /** @type {Map<string, Account>} */
  const accounts = new Map();
  /** @param {string} id */
  const accountOf = (id) => {
    const { name, units = [] } = json.accounts[id] ?? {};
    const account = accounts.get(id) ?? { id, label: name ? `${name} (${id})` : id, units };
    accounts.set(id, account);
    return account;
  };
  Object.keys(json.accounts).forEach(accountOf);

  /** @type {Map<string, Holder>} */
  const holders = new Map();
  /** @type {NameList[]} */
  const nameLists = json.names.map((/** @type {Holder[]} */ names) => {
    /** @type {NameList} */
    const list = {
      holders: [],
      parties: [],
      text: names
        .map((it) => it.name)
        .join(" ")
        .toLowerCase(),
    };
    for (const { name, kind } of names) {
      const holder = holders.get(name) ?? {
        name,
        kind,
        text: name.toLowerCase(),
        lists: [],
        exceptions: [],
      };
      holders.set(name, holder);
      holder.lists.push(list);
      list.holders.push(holder);
    }
    return list;
  });

  /** @param {number[]} positions */
  const personal = ([privilege, lastUse]) => ({
    privilege: json.privileges[privilege],
    lastUse: json.lastUses[lastUse],
  });
  /** @type {(cluster: Cluster, packed: any[]) => Row} */
  const unpackRow = (cluster, [principal, members, privilege, lastUse, parties]) => {
    /** @type {Row} */
    const row = {
      cluster,
      account: cluster.account,
      principal,
      members,
      parties: [],
      ...personal([privilege, lastUse]),
    };
    for (const [names, way, usual, exceptions] of parties) {
      const list = nameLists[names];
      const party = {
        row,
        list,
        way: json.ways[way],
        usual: personal(usual),
        exceptions: new Map(),
      };
      for (const [at, own] of exceptions) {
        party.exceptions.set(list.holders[at], personal(own));
        list.holders[at].exceptions.push(party);
      }
      list.parties.push(party);
      row.parties.push(party);
    }
    return row;
  };

  const [clusterMarkup, findingMarkup, gapMarkup] = ["clusters", "findings", "gaps"].map(markupOf);
  /** @type {Cluster[]} */
  const clusters = json.clusters.map((/** @type {any} */ packed, /** @type {number} */ at) => {
    const cluster = {
      ...packed,
      id: `${packed.account}/${packed.region}/${packed.name}`,
      account: accountOf(packed.account),
      tags: packed.tags && new Map(Object.entries(packed.tags)),
      policies: packed.policies.flatMap((/** @type {string[]} */ [id, result]) => [
        `${id}:${result}`,
        result,
      ]),
      markup: clusterMarkup[at],
    };
    cluster.cluster = cluster;
    cluster.rows = packed.rows.map((/** @type {any[]} */ row) => unpackRow(cluster, row));
    return cluster;
  });
  /** @type {(packed: any[]) => Place} */
  const place = ([cluster, account]) => ({
    cluster: clusters[cluster],
    account: account ? accountOf(account) : undefined,
  });
  /** @type {Cause[]} */
  const causes = json.causes.map((/** @type {Cause} */ cause, /** @type {number} */ order) => ({
    ...cause,
    order,
  }));
  /** @type {Finding[]} */
  const findings = json.findings.map((/** @type {any[]} */ packed, /** @type {number} */ at) => {
    const [where, severity, rule, status, rank, cause, row] = packed;
    const { cluster, account } = place(where);
    const markup = findingMarkup[at];
    return {
      cluster,
      account,
      severity,
      rule,
      status,
      rank,
      cause: causes[cause],
      row: cluster?.rows[row],
      markup,
    };
  });
  /** @type {GapGroup[]} */
  const gapGroups = json.gaps.map((/** @type {any} */ group, /** @type {number} */ at) => ({
    ...group,
    lines: group.lines.map((/** @type {any[]} */ [where, region, gaps]) => ({
      ...place(where),
      region,
      gaps,
    })),
    markup: gapMarkup[at],
  }));
  /** @type {CisHolder[]} */
  const cisHolders = clusters.flatMap((cluster, at) =>
    json.clusters[at].cis.map((/** @type {any[]} */ [name, items, possible]) => ({
      cluster,
      account: cluster.account,
      name,
      items: json.cisItems[items],
      possible: json.cisItems[possible],
    })),
  );
  return {
    accounts,
    cisHolders,
    /** The names that several clusters have. */
    sharedNames: new Set(
      clusters
        .map((it) => it.name)
        .sort()
        .filter((name, at, names) => name === names[at - 1]),
    ),
    clusters,
    findings,
    causes,
    gapGroups,
    holders,
    nameLists,
    rows: clusters.flatMap((cluster) => cluster.rows),
    /** @type {string} */
    teamTag: json.teamTag,
    /** @type {Map<string, string>} */
    unitNames: new Map(Object.entries(json.unitNames)),
    /** @type {string[]} */
    unseen: json.unseen,
  };
}

/** @type {ReturnType<typeof readData>} */
let data;

/** What an address asks for. Each list picks its items with this. */
class Query {
  /** @param {Address} address */
  constructor({ view, id, filters }, isPrint = false) {
    this.isPrint = isPrint;
    this.filters = filters;
    this.words = (filters.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    this.scope = SCOPE.map((name) => filters.get(name));
    this.cluster =
      view === "cluster" ? data.clusters.find((cluster) => cluster.id === id) : undefined;
    this.holder = view === "person" ? data.holders.get(id) : undefined;
  }

  /**
   * Tells whether a place is among the chosen clusters. A place whose team, tags, units or account
   * are unknown matches, so that no filter hides what was not read.
   * @param {Place} place
   */
  covers({ cluster, account }) {
    if (this.cluster)
      return cluster ? cluster === this.cluster : !account || account === this.cluster.account;
    const [team, id, unit, tag, value] = this.scope;
    return (
      (!team || !cluster?.team || cluster.team === team) &&
      (!id || !account || account.id === id) &&
      (!unit || !account?.units.length || account.units.includes(unit)) &&
      (!tag || !cluster?.tags || (value ? cluster.tags.get(tag) === value : cluster.tags.has(tag)))
    );
  }

  /**
   * Returns a test of whether an item has the value that a filter asks for, if it asks for one.
   * @template T
   * @param {string} name
   * @param {(item: T, wanted: string) => boolean} has
   * @returns {(item: T) => boolean}
   */
  test(name, has) {
    const wanted = this.filters.get(name);
    return wanted ? (item) => has(item, wanted) : () => true;
  }

  /**
   * Tells whether an item's text has every word of the search.
   * @param {Markup} item
   */
  finds(item) {
    if (!this.words.length) return true;
    const text = (item.text ??= item.markup
      .replace(/<\/?code>/g, "")
      .replace(/<[^>]*>/g, " ")
      .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))
      .toLowerCase());
    return this.words.every((word) => text.includes(word));
  }
}

/**
 * A list picks its items for a query, and draws one of them. `total` is the number of all picked.
 * @template T
 * @typedef {{ pick: (query: Query) => T[],
 *   draw: (item: T, query: Query, total: number) => HTMLElement }} List
 */
