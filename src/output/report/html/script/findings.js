// Lists the findings, their causes and the gaps.

/** Above this number, the printed findings have their fixes but not their evidence. */
const MOST_PRINTED_IN_FULL = 50;

/** @type {List<Finding>} */
const findingList = {
  pick(query) {
    /** @type {((finding: Finding) => boolean)[]} */
    const tests = [
      query.test("severity", (it, wanted) => it.severity === wanted),
      query.test("rule", (it, wanted) => it.rule === wanted),
      // Only the findings that are neither muted nor resolved have a cause.
      query.test("status", (it, wanted) =>
        wanted === "to fix" ? Boolean(it.cause) : it.status === wanted,
      ),
      query.test("cause", (it, wanted) => it.cause?.id === wanted),
      (it) => (query.cluster ? it.cluster === query.cluster : query.covers(it)),
      (it) => query.finds(it),
    ];
    return data.findings.filter((finding) => tests.every((test) => test(finding)));
  },
  draw(finding, _, total) {
    finding.element ??= drawFinding(finding);
    finding.element.classList.toggle("brief", total > MOST_PRINTED_IN_FULL);
    return finding.element;
  },
};

/** @param {HTMLElement} element */
function idOf(element) {
  return element.id.slice(element.id.indexOf("/") + 1);
}

/** @param {Finding} finding */
function drawFinding(finding) {
  const element = parse(finding);
  const routes = finding.row && finding.cause ? routesOf(finding.row) : [];
  // A finding is more often about an outsider or a pipeline than about a role's usual people.
  routes.sort(
    (a, b) => Number(a.holders[0].kind === "person") - Number(b.holders[0].kind === "person"),
  );
  const pictures = routes.slice(0, 2).map((route) => make("dd.picture", drawRoute(route)));
  const more =
    routes.length > 2 &&
    make("dd", `The cluster's page has ${count(routes.length - 2, "more route")}.`);
  all(".fix", element)
    .at(-1)
    ?.after(...(routes.length ? [make("dt", "Route"), ...pictures, more || ""] : []));
  const links = make(
    "dd.links",
    link("Link to this finding", "finding", idOf(element)),
    finding.cluster && link(`Cluster ${finding.cluster.name}`, "cluster", finding.cluster.id),
    link(`Rule ${finding.rule}`, "rule", finding.rule),
  );
  element.querySelector("dl")?.append(links);
  return element;
}

/**
 * Ranks the causes of the chosen clusters' findings, as `output::causes::rank` does for all.
 * @type {List<{ cause: Cause, lead: Finding, clusters: Cluster[], findings: number }>}
 */
const causeList = {
  pick(query) {
    /** @type {Map<Cause, Finding[]>} */
    const byCause = new Map();
    for (const finding of data.findings) {
      if (!finding.cause || !query.covers(finding)) continue;
      if (!byCause.get(finding.cause)?.push(finding)) byCause.set(finding.cause, [finding]);
    }
    const causes = [...byCause].map(([cause, findings]) => {
      const first = data.findings[cause.lead];
      const lead = query.covers(first) ? first : findings[0];
      const clusters = [...new Set([lead, ...findings].flatMap((it) => it.cluster ?? []))];
      return { cause, lead, clusters, findings: findings.length };
    });
    return causes.sort(
      (a, b) =>
        a.lead.rank - b.lead.rank ||
        b.clusters.length - a.clusters.length ||
        a.cause.order - b.cause.order,
    );
  },
  draw({ cause, lead, clusters, findings }, query) {
    const element = parse(lead);
    // The cause's title may speak of findings that the filter leaves out.
    const isWhole = data.findings.every((it) => it.cause !== cause || query.covers(it));
    const summary = [...all("summary > span", element)[1].childNodes].slice(0, -1);
    const notes = [cause.isGuess && " · a guess", lead.status === "known" && " · known"];
    const opener = link(count(findings, "finding"), "findings", "", { cause: cause.id });
    return make(
      "details.cause",
      make(
        "summary",
        make(`span.tag.${lead.severity}`, lead.severity),
        make(
          "span",
          make("span.title", ...(isWhole ? prose(cause.title) : summary)),
          " ",
          make("small", someClusters(clusters), " · ", opener, ...notes),
        ),
      ),
      make(
        "div.body",
        clusters.length > 1 && make("p.soft", "The fix for ", clusterLink(clusters[0])),
        ...all(".fix", element).map((fix) => make("div.fix", ...fix.childNodes)),
        make("p.links", link("Evidence", "finding", idOf(element))),
      ),
    );
  },
};

/**
 * Returns the lines of a group of gaps that concern the chosen clusters.
 * @param {GapGroup} group
 * @param {Query} query
 */
function linesOf(group, query) {
  const region = query.cluster?.region;
  return group.lines.filter(
    (line) => query.covers(line) && (!region || !line.region || line.region === region),
  );
}

/** @param {GapLine[]} lines */
function countGaps(lines) {
  return count(
    lines.reduce((sum, line) => sum + line.gaps, 0),
    "gap",
  );
}

/**
 * Counts the places of some gaps, as `wording::places` does.
 * @param {GapLine[]} lines
 */
function countPlaces(lines) {
  const clusters = new Set(lines.flatMap((line) => line.cluster ?? [])).size;
  const accounts = new Set(lines.flatMap((line) => (line.cluster ? [] : (line.account ?? []))))
    .size;
  return [clusters && count(clusters, "cluster"), accounts && count(accounts, "account")]
    .filter(Boolean)
    .join(" and ");
}

/** @type {List<GapGroup>} */
const gapList = {
  pick: (query) => data.gapGroups.filter((group) => linesOf(group, query).length),
  draw(group, query) {
    const element = (group.element ??= parse(group));
    const lines = linesOf(group, query);
    const shown = new Set(lines);
    all("li", element).forEach((item, at) => (item.hidden = !shown.has(group.lines[at])));
    all(".extent", element)[0].textContent = [countGaps(lines), countPlaces(lines)]
      .filter(Boolean)
      .join(" in ");
    return element;
  },
};

/**
 * Says how much of the chosen clusters was read.
 * @param {Query} query
 */
function describeCoverage(query) {
  /** @param {(group: GapGroup) => boolean} test */
  const lines = (test) => data.gapGroups.filter(test).flatMap((group) => linesOf(group, query));
  const unread = new Set(lines((group) => group.isEssential).map((line) => line.cluster));
  const clusters = data.clusters.filter((cluster) => query.covers(cluster));
  const whole = clusters.filter((cluster) => !unread.has(cluster));
  const read = `Read ${whole.length} of ${count(clusters.length, "cluster")}. `;
  const [gaps, hiding] = [
    lines(() => true),
    lines((group) => group.isEssential && !group.isAccepted),
  ];
  if (!hiding.length)
    return { read, warning: gaps.length ? `Not everything was checked: ${countGaps(gaps)}.` : "" };
  const elsewhere = hiding.every((line) => line.account) ? "" : ", and perhaps elsewhere";
  const places = countPlaces(hiding);
  const unseen = places ? `who has access in ${places}${elsewhere}` : "everyone who has access";
  return { read, warning: `INCOMPLETE: could not see ${unseen} (${countGaps(gaps)} in all).` };
}
