// Draws the view that the address names, for the screen or for print.

/** @type {Record<string, List<any>>} */
const LISTS = {
  causes: causeList,
  findings: findingList,
  gaps: gapList,
  clusters: clusterList,
  unseen: unseenList,
  totals: totalList,
  people: holderList,
  grants: grantList,
  access: rowList,
  routes: routeList,
  cis: cisList,
};

/** The sections of each view that is about one thing. */
const SUBJECTS = new Map([
  ["cluster", ["subject", "coverage", "findings", "routes", "access", "migration"]],
  ["person", ["subject", "grants"]],
  ["finding", ["subject"]],
  ["rule", ["subject"]],
]);

const PAGE_SIZE = 25;
const SEARCH_PAGE_SIZE = 5;

/** At most this many items of a list are printed, because more would take the browser minutes. */
const MOST_PRINTED = 1000;

/**
 * Returns the IDs of the sections to show. The overview prints as the whole report.
 * @param {string} view
 * @param {Query} query
 * @param {boolean} isPrint
 */
function sectionsOf(view, query, isPrint) {
  if (SUBJECTS.has(view) && !query.cluster && !query.holder) return ["subject"];
  if (view !== "overview") return SUBJECTS.get(view) ?? [view];
  if (query.words.length) return ["people", "findings", "access", "clusters"];
  if (isPrint)
    return all("section")
      .map((it) => it.id)
      .filter((id) => !["subject", "grants", "routes", "migration"].includes(id));
  return data.clusters.length ? ["overview", "changes"] : ["changes", "coverage", "findings"];
}

/** @returns {Address} */
function currentAddress() {
  const address = parseAddress(location.hash);
  const isKnown =
    SUBJECTS.has(address.view) ||
    address.view === "cis" ||
    all("nav a").some((tab) => targetOf(tab).view === address.view);
  return isKnown ? address : { ...address, view: "overview", id: "" };
}

/** @param {HTMLElement} anchor */
function targetOf(anchor) {
  return parseAddress(anchor.getAttribute("href") ?? "");
}

/**
 * Returns the heading and the description of the cluster, person, finding or rule that a view is
 * about.
 * @param {Address} address
 * @param {Query} query
 */
function drawSubject({ view, id }, query) {
  const { cluster, holder } = query;
  if (cluster) {
    // The steps of the migration are long, and so go below the findings and the roles.
    const element = parse(cluster);
    // The browser would scroll to the element that has the address as its ID.
    element.removeAttribute("id");
    const [migration] = all(".migration", element);
    migration.remove();
    all("#migration")[0].replaceChildren(
      ...(migration.textContent
        ? [make("h2", "Migration to access entries"), make("div.card", migration)]
        : []),
    );
    return [make("h2", `Cluster ${cluster.name}`), make("div.card.rows", element)];
  }
  if (holder) {
    const clusters = new Set(grantsOf(holder, query).map((it) => it.party.row.cluster)).size;
    return [
      make("h2", holder.name),
      make("p.lead", `This ${kindOf(holder)} is listed in ${count(clusters, "cluster")}.`),
    ];
  }
  const finding =
    view === "finding" &&
    data.findings.find((it) => it.markup.lastIndexOf(`id="finding/${id}"`, 40) >= 0);
  const rule =
    view === "rule" &&
    /** @type {HTMLElement | undefined} */ (document.getElementById(`rule/${id}`)?.cloneNode(true));
  const item = finding ? drawFinding(finding) : rule;
  if (!item)
    return [
      make("h2", `This report has no ${view} “${id}”`),
      make("p.lead", "It may be in another report, or in what could not be read."),
    ];
  item.removeAttribute("id");
  item.toggleAttribute("open", true);
  return [make("h2", finding ? "Finding" : "Rule"), make("div.card.rows", item)];
}

/**
 * Draws the first items of a list, and a line that counts them.
 * @param {HTMLElement} container
 * @param {Query} query
 * @param {number} limit
 */
function drawList(container, query, limit) {
  const { list: name = "", empty = "" } = container.dataset;
  const items = LISTS[name].pick(query);
  const shown = items.slice(0, limit);
  container.replaceChildren(...shown.map((item) => LISTS[name].draw(item, query, items.length)));
  const isCut = items.length > limit;
  const more = make("button.more", "Show more");
  more.addEventListener("click", () => {
    history.replaceState({ ...history.state, [name]: limit * 4 }, "");
    draw();
    // The button is gone, so the keyboard focus moves to the first new item.
    const next = /** @type {HTMLElement} */ (container.children[limit]);
    (all(":scope > summary", next)[0] ?? Object.assign(next, { tabIndex: -1 })).focus();
  });
  const advice = [
    isCut && "Filter to print the others.",
    name === "findings" &&
      items.length > MOST_PRINTED_IN_FULL &&
      `Filter to ${MOST_PRINTED_IN_FULL} or fewer to print their evidence.`,
  ];
  const status = items.length ? isCut && `Showing ${limit} of ${items.length}.` : empty;
  const pager = make(
    "p.pager",
    make("span", status),
    " ",
    isCut && more,
    make("span.on-paper", advice.filter(Boolean).join(" ")),
  );
  const form =
    name === "unseen" || name === "totals"
      ? null
      : container.closest("section")?.querySelector("form");
  form?.querySelector("output")?.remove();
  form?.append(make("output", `${items.length} listed`));
  const frame = container.closest(".card") ?? container;
  if (frame.nextElementSibling?.matches(".pager")) frame.nextElementSibling.remove();
  frame.after(pager);
  /** @type {HTMLElement} */ (frame).hidden = !items.length;
}

/**
 * Adds the chosen clusters to each link's address, and counts the items that the link opens. So a
 * count always agrees with its list.
 * @param {HTMLElement} anchor
 * @param {Address} address
 */
function drawLink(anchor, address) {
  const { view, id } = targetOf(anchor);
  const filters = withinScope(address.filters, anchor.dataset.filter);
  const counter = all("[data-count]", anchor)[0];
  const search = address.filters.get("q");
  if (search && counter && anchor.closest("nav")) filters.set("q", search);
  anchor.setAttribute("href", formatAddress({ view, id, filters }));
  if (!counter) return;
  const number = LISTS[view].pick(new Query({ view, id, filters })).length;
  counter.textContent = String(number);
  anchor.classList.toggle("none", number === 0);
}

/** @param {HTMLElement} holder An element with links that count the parts of a whole. */
function drawBar(holder) {
  /** @type {[string, number][]} */
  const parts = all("[data-tone]", holder).map((it) => [
    it.dataset.tone ?? "",
    Number(all("[data-count]", it)[0].textContent),
  ]);
  holder.querySelector(".bar")?.remove();
  (holder.querySelector("th") ?? holder).append(bar(parts));
  for (const note of all(".if-none", holder)) note.hidden = parts.some(([, number]) => number > 0);
}

/**
 * Names the filter, and says how much of the chosen clusters was read.
 * @param {Address} address
 */
function drawBanner({ view, id, filters }) {
  const [[line], [banner]] = [all("#filter"), all("#banner")];
  const words = describeFilters(filters);
  line.hidden = !words;
  all("b", line)[0].textContent = words && `Showing only: ${words}`;
  all("a", line)[0].setAttribute(
    "href",
    formatAddress({ view, id, filters: new URLSearchParams() }),
  );
  const scope = new Query({ view: "", id: "", filters: withinScope(filters) });
  const { read, warning } = describeCoverage(scope);
  all(".filtered", banner)[0].replaceChildren(read, make("strong", warning));
  banner.classList.toggle("warning", Boolean(warning));
  document.body.classList.toggle("narrowed", scope.scope.some(Boolean));
}

/**
 * Hides the trends and the notes that are about other teams and clusters.
 * @param {Query} query
 */
function hideOthers(query) {
  const clusters = data.clusters.filter((cluster) => query.covers(cluster));
  const [teams, ids] = [
    new Set(clusters.map((it) => it.team)),
    new Set(clusters.map((it) => it.id)),
  ];
  for (const row of all("[data-team]")) row.hidden = !teams.has(row.dataset.team ?? "");
  for (const note of all("[data-cluster]")) note.hidden = !ids.has(note.dataset.cluster ?? "");
}

function draw(isPrint = false) {
  const address = currentAddress();
  const query = new Query(address, isPrint);
  const { view, filters } = address;
  const isSearch = view === "overview" && query.words.length > 0;
  const ids = sectionsOf(view, query, isPrint);
  document.body.dataset.view = isSearch ? "search" : view;
  document.body.classList.toggle("whole", ids.includes("overview") && isPrint);
  showFilters(filters);
  drawBanner(address);
  hideOthers(query);
  all("#subject")[0].replaceChildren(...(SUBJECTS.has(view) ? drawSubject(address, query) : []));
  const sections = all("section");
  for (const section of sections) section.classList.toggle("shown", ids.includes(section.id));
  for (const container of all("section.shown [data-list]")) {
    const { list = "", pageSize = isSearch ? SEARCH_PAGE_SIZE : PAGE_SIZE } = container.dataset;
    const onScreen = history.state?.[list] ?? Number(pageSize);
    drawList(container, query, isPrint && list !== "causes" ? MOST_PRINTED : onScreen);
  }
  const titles = sections
    .filter((it) => ids.includes(it.id) && it.id !== "overview")
    .flatMap((it) => all("h2", it));
  all("#contents ol")[0]?.replaceChildren(...titles.map((title) => make("li", title.textContent)));
  for (const anchor of all("nav a, #banner a, section.shown a")) drawLink(anchor, address);
  for (const holder of all("section.shown [data-bar]")) drawBar(holder);
  for (const tab of all("nav a"))
    tab.ariaCurrent = targetOf(tab).view === view && !isSearch ? "page" : null;
}

function listen() {
  let isTyping = false;
  document.addEventListener("input", (event) => {
    const control = /** @type {HTMLInputElement} */ (event.target);
    const url = formatAddress(afterChange(currentAddress(), control));
    // All the keystrokes of one search are one step for Back.
    history[isTyping && control.name === "q" ? "replaceState" : "pushState"]({}, "", url);
    isTyping = control.name === "q";
    draw();
  });
  document.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener(
    "click",
    ({ target }) => target instanceof HTMLElement && target.matches(".copy") && copyCommand(target),
  );
  // Links that are made after the page was drawn need the chosen clusters too.
  document.addEventListener(
    "toggle",
    ({ target }) => {
      for (const anchor of all("a", /** @type {HTMLElement} */ (target)))
        drawLink(anchor, currentAddress());
    },
    true,
  );
  addEventListener("popstate", ({ state }) => {
    isTyping = false;
    draw();
    // A step that was seen before has a state, and the browser restores its position.
    if (state) return;
    history.replaceState({}, "");
    scrollTo(0, 0);
    const [first] = all("section.shown");
    if (first) Object.assign(first, { tabIndex: -1 }).focus({ preventScroll: true });
  });
  // A browser may restore the controls after the page is drawn.
  addEventListener("pageshow", () => showFilters(currentAddress().filters));
  addEventListener("beforeprint", () => {
    draw(true);
    const closed = all("section.shown .rows > details:not([open])");
    for (const item of closed) item.toggleAttribute("open", true);
    const restore = () => {
      for (const item of closed) item.toggleAttribute("open", false);
      draw();
    };
    addEventListener("afterprint", restore, { once: true });
  });
}

document.addEventListener("DOMContentLoaded", () => {
  data = readData();
  for (const unused of all("noscript, #blocked")) unused.remove();
  addCopyButtons(document);
  fillMenus();
  history.replaceState(history.state ?? {}, "");
  document.documentElement.classList.add("scripted");
  draw();
  listen();
});
