// Filters and pages the report's lists. It reads the markup and never writes any.
"use strict";

/** A longer list prints one line an item, apart from the items that the reader opened. */
const MOST_PRINTED_IN_FULL = 200;

/** A section whose `[data-items]` element holds the items, with a pager and perhaps a form. */
class List {
  /**
   * @param {HTMLElement} section
   * @param {Element} container
   */
  constructor(section, container) {
    this.items = /** @type {HTMLElement[]} */ ([...container.children]);
    this.matches = this.items;
    this.pageSize = Number(section.dataset.pageSize);
    this.limit = this.pageSize;
    this.form = section.querySelector("form");
    this.status = /** @type {HTMLElement} */ (section.querySelector("[role=status]"));
    this.more = /** @type {HTMLElement} */ (section.querySelector(".more"));
    /** @type {Map<HTMLElement, string>} */
    this.texts = new Map();
    this.filters = "";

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

  /** An item must hold every word of the search, and each menu's value in its `data-` attribute. */
  filter() {
    const fields = [...new FormData(this.form ?? undefined)]
      .map(([name, value]) => ({ name, value: String(value).trim() }))
      .filter(({ value }) => value);
    this.matches = fields.reduce((items, { name, value }) => {
      if (name !== "search") return items.filter((item) => item.dataset[name] === value);
      const words = value.toLowerCase().split(/\s+/);
      return items.filter((item) => words.every((word) => this.textOf(item).includes(word)));
    }, this.items);
    this.filters = fields.map(({ name, value }) => `${name}: ${value}`).join(", ");
    this.limit = this.pageSize;
    this.show(this.limit);
  }

  showMore() {
    const next = this.matches[this.limit];
    this.limit *= 4;
    this.show(this.limit);
    // The button may be gone now, and the keyboard should go on from the first new item.
    const target = next.querySelector("summary") ?? Object.assign(next, { tabIndex: -1 });
    target.focus();
  }

  /** @param {number} limit */
  show(limit) {
    const shown = new Set(this.matches.slice(0, limit));
    for (const item of this.items) item.classList.toggle("shown", shown.has(item));
    this.more.hidden = shown.size === this.matches.length;
    const total = this.items.length;
    if (this.filters) {
      const part = this.more.hidden ? "" : ` Showing ${shown.size}.`;
      this.status.textContent = `${this.matches.length} of ${total} match (${this.filters}).${part}`;
    } else {
      this.status.textContent = this.more.hidden ? "" : `Showing ${shown.size} of ${total}.`;
    }
  }

  /**
   * Paper has no "Show more", and nothing on it can be opened.
   * @returns {() => void} Puts the list back as it was.
   */
  expandForPrint() {
    this.show(Infinity);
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

// This hides the items at once, so that a large fleet is not laid out while it loads.
document.documentElement.classList.add("scripted");

document.addEventListener("DOMContentLoaded", () => {
  const lists = [...document.querySelectorAll("section")].flatMap((section) => {
    const container = section.querySelector("[data-items]");
    return container ? [new List(section, container)] : [];
  });
  addEventListener("beforeprint", () => {
    for (const list of lists) addEventListener("afterprint", list.expandForPrint(), { once: true });
  });
});
