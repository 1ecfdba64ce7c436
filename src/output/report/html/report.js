// Filters and pages the report's lists. It reads the markup and never writes any.
"use strict";

/** A list with more closed items than this prints them closed, without their details. */
const MOST_PRINTED_IN_FULL = 200;

/** At most this many items of a list are printed, because more would take the browser minutes. */
const MOST_PRINTED = 3000;

/** @typedef {{ label: string, fits: (item: HTMLElement) => boolean }} Filter */

/**
 * Returns the filters that are set in `#scope`. An item whose team or account is unknown matches,
 * so that no filter hides a gap.
 * @param {HTMLFormElement | null} form
 * @returns {Filter[]}
 */
function scopeFilters(form) {
  const menus = [...(form?.querySelectorAll("select") ?? [])].filter((menu) => menu.value);
  return menus.map(({ name, value, selectedOptions }) => {
    // The value of an organizational unit's option is the list of its account IDs.
    const [key, wanted] = name === "team" ? [name, [value]] : ["account", value.split(" ")];
    const values = new Set([...wanted, undefined]);
    return { label: `${name}: ${selectedOptions[0].text}`, fits: (item) => values.has(item.dataset[key]) };
  });
}

/** A section with a list of items in its `[data-items]` element, a pager, and perhaps a form. */
class List {
  /**
   * @param {HTMLElement} section
   * @param {Element} container
   */
  constructor(section, container) {
    this.section = section;
    this.items = /** @type {HTMLElement[]} */ ([...container.children]);
    this.matches = this.items;
    this.pageSize = Number(section.dataset.pageSize);
    this.limit = this.pageSize;
    this.form = section.querySelector("form");
    this.status = /** @type {HTMLElement} */ (section.querySelector("[role=status]"));
    this.more = /** @type {HTMLElement} */ (section.querySelector(".more"));
    /** @type {Map<HTMLElement, string>} */
    this.texts = new Map();
    /** @type {Filter[]} */
    this.scope = [];
    this.filters = "";
    this.total = this.items.length;

    this.form?.addEventListener("input", () => this.filter());
    this.form?.addEventListener("submit", (event) => event.preventDefault());
    this.more.addEventListener("click", () => this.showMore());
    this.filter();
  }

  /** @param {HTMLElement} item */
  textOf(item) {
    const text = this.texts.get(item) ?? (item.textContent ?? "").toLowerCase();
    this.texts.set(item, text);
    return text;
  }

  /**
   * Returns the filter for one form field. An item matches a search if it contains every word, and
   * a menu if its `data-` attribute of the same name lists the chosen value.
   * @param {string} name
   * @param {string} value
   * @returns {Filter}
   */
  filterOf(name, value) {
    const words = value.toLowerCase().split(/\s+/);
    return {
      label: `${name}: ${value}`,
      fits: (item) =>
        name === "search"
          ? words.every((word) => this.textOf(item).includes(word))
          : (item.dataset[name] ?? "").split("|").includes(value),
    };
  }

  /**
   * Tells whether an item matches the filters of `#scope`. A group of gaps matches if any of its
   * lines does, and its other lines are hidden.
   * @param {HTMLElement} item
   */
  isInScope(item) {
    /** @param {HTMLElement} element */
    const fits = (element) => this.scope.every((filter) => filter.fits(element));
    if (!item.classList.contains("gap")) return fits(item);
    const lines = /** @type {HTMLElement[]} */ ([...item.querySelectorAll("[data-lines] > *")]);
    for (const line of lines) line.hidden = !fits(line);
    const shown = lines.filter((line) => !line.hidden).length;
    item.querySelector("[data-count]")?.replaceChildren(shown < lines.length ? `${shown} of ` : "");
    return shown > 0;
  }

  filter() {
    const entries = [...new FormData(this.form ?? undefined)];
    const fields = new Map(entries.map(([name, value]) => [name, String(value).trim()]));
    // The "by" menu is not a filter: it chooses which list to show, and has no "All" option.
    const items = this.items.filter((item) => item.dataset.by === fields.get("by"));
    fields.delete("by");
    const own = [...fields].filter(([, value]) => value).map(([name, value]) => this.filterOf(name, value));
    this.matches = items.filter((item) => this.isInScope(item) && own.every((filter) => filter.fits(item)));
    this.filters = [...this.scope, ...own].map((filter) => filter.label).join(", ");
    this.total = items.length;
    this.limit = this.pageSize;
    this.show(this.limit);
  }

  /**
   * Sets the form's menus from the `data-` attributes of a link to this section.
   * @param {HTMLElement} link
   */
  follow(link) {
    this.form?.reset();
    for (const menu of this.form?.querySelectorAll("select") ?? []) menu.value = link.dataset[menu.name] ?? "";
    this.filter();
  }

  showMore() {
    const next = this.matches[this.limit];
    this.limit *= 4;
    this.show(this.limit);
    // The button may be hidden now, so the keyboard focus moves to the first new item.
    const target = next.querySelector(":scope > summary") ?? Object.assign(next, { tabIndex: -1 });
    /** @type {HTMLElement} */ (target).focus();
  }

  /** @param {number} limit */
  show(limit) {
    const shown = new Set(this.matches.slice(0, limit));
    for (const item of this.items) item.classList.toggle("shown", shown.has(item));
    this.more.hidden = shown.size === this.matches.length;
    const { total } = this;
    if (this.filters) {
      const part = this.more.hidden ? "" : ` Showing ${shown.size}.`;
      this.status.textContent = `${this.matches.length} of ${total} match (${this.filters}).${part}`;
    } else {
      this.status.textContent = this.more.hidden ? "" : `Showing ${shown.size} of ${total}.`;
    }
  }

  /**
   * Shows and opens the items before printing, because a reader cannot do that on paper.
   * @returns {() => void} A function that restores the list.
   */
  expandForPrint() {
    this.show(MOST_PRINTED);
    if (this.matches.length > MOST_PRINTED) this.status.append(" Filter to print the others.");
    let closed = this.matches.filter((item) => item.matches("details:not([open])"));
    if (closed.length > MOST_PRINTED_IN_FULL) {
      this.status.append(` Filter to ${MOST_PRINTED_IN_FULL} or fewer to print their details.`);
      closed = [];
    }
    for (const item of closed) item.toggleAttribute("open", true);
    return () => {
      for (const item of closed) item.toggleAttribute("open", false);
      this.show(this.limit);
    };
  }
}

// This class hides the items at once, so that the browser does not lay out a large fleet while the
// page loads.
document.documentElement.classList.add("scripted");

document.addEventListener("DOMContentLoaded", () => {
  const lists = [...document.querySelectorAll("section")].flatMap((section) => {
    const container = section.querySelector("[data-items]");
    return container ? [new List(section, container)] : [];
  });
  const scope = /** @type {HTMLFormElement | null} */ (document.querySelector("#scope"));
  const applyScope = () => {
    for (const list of lists.filter(({ section }) => scope?.parentElement?.contains(section))) {
      list.scope = scopeFilters(scope);
      list.filter();
    }
  };
  scope?.addEventListener("input", applyScope);
  // A browser restores the menus when it reloads the page, so their filters must be applied again.
  addEventListener("pageshow", () => scopeFilters(scope).length && applyScope());
  for (const link of [...document.links].filter((anchor) => anchor.closest("#overview table"))) {
    link.addEventListener("click", () => {
      scope?.reset();
      applyScope();
      lists.find(({ section }) => link.hash === `#${section.id}`)?.follow(link);
    });
  }
  addEventListener("beforeprint", () => {
    for (const list of lists) addEventListener("afterprint", list.expandForPrint(), { once: true });
  });
});
