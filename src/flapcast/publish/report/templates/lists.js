/* The table of links and the work list, narrowed by the filters. A link is its row's number. */

const FILTERS = ["q", "status", "cause", "advice", "pod", "rack"];
const SEARCHED = ["id", "a", "z", "aRack", "zRack", "pod", "aSerial", "zSerial", "cable", "ticket"];
const FIRST_ROWS = 15;
const MOST_ADDED = 500;

function isFiltered(state) {
  return FILTERS.some((name) => state[name]);
}

class Links {
  constructor(columns) {
    Object.assign(this, columns);
    this.numbers = new Map(this.id.map((id, link) => [id, link]));
    const worstFirst = new Array(this.id.length);
    this.place.forEach((place, link) => (worstFirst[place] = link));
    this.orders = new Map([["", worstFirst]]);
    this.words = this.id.map((_, link) =>
      [...SEARCHED.map((name) => this[name][link]), CAUSES.get(this.cause[link]), this.cause[link]]
        .join(" ")
        .toLowerCase(),
    );
  }

  /* Whether a link passes every filter. */
  matcher({ q, status, cause, advice, pod, rack }) {
    const terms = q.toLowerCase().split(/\s+/).filter(Boolean);
    return (link) =>
      (!status || this.status[link] === status) &&
      (!cause || this.cause[link] === cause) &&
      (!advice || this.advice[link].includes(advice)) &&
      (!pod || this.pod[link] === pod) &&
      (!rack || this.aRack[link] === rack || this.zRack[link] === rack) &&
      terms.every((term) => this.words[link].includes(term));
  }

  /* `sort` is a column, after a minus for descending. Among equals, the highest risk comes first. */
  ordered(sort) {
    if (!this.orders.has(sort)) {
      const [sign, keys] = [sort.startsWith("-") ? -1 : 1, this.ranks(sort.replace("-", ""))];
      const order = (a, b) =>
        (keys[a] === null) - (keys[b] === null) || sign * (keys[a] - keys[b]) || this.risk[b] - this.risk[a];
      this.orders.set(sort, this.orders.get("").toSorted(order));
    }
    return this.orders.get(sort);
  }

  ranks(column) {
    if (column === "risk" || column === "flaps") return this[column];
    const values = column === "cause" ? this.cause.map((cause) => CAUSES.get(cause)) : this[column];
    const { compare } = new Intl.Collator("en", { numeric: true });
    const inOrder = column === "status" ? [...STATUSES.keys()] : [...new Set(values)].filter(Boolean).sort(compare);
    const ranks = new Map(inOrder.map((value, rank) => [value, rank]));
    return values.map((value) => ranks.get(value) ?? null);
  }

  row(link) {
    const cell = (attributes, ...children) => element("td", attributes, ...children);
    const [id, a, z] = [this.id[link], this.a[link], this.z[link]];
    const name = element("a", { class: "name", href: `#${new URLSearchParams({ link: id })}` }, id);
    const bar = element("i", { class: "bar", style: `--share:${this.risk[link]}` });
    return element(
      "tr",
      {},
      cell({}, name, note(!id.includes(a) && (z ? `${a} ↔\u00a0${z}` : a))),
      cell({}, statusBadge(this.status[link]), note(this.quarantined[link] && "quarantined")),
      cell({ class: "figure", "data-unit": " risk" }, this.percent[link], bar),
      cell({ class: "figure", "data-unit": " flaps in 30 d" }, this.flaps[link]),
      cell({}, CAUSES.get(this.cause[link]), note(this.evidence[link])),
      cell({}, this.step[link], note(this.adviceNote[link])),
    );
  }
}

/* Shows a list's first entries, and more on request. `reveal` shows one, and gives its element. */
class Pager {
  constructor(section, first, reveal) {
    Object.assign(this, { first, reveal });
    [this.more, this.none, this.unprinted] = [".more", ".none", ".unprinted"].map((selector) => section.querySelector(selector));
    this.more.addEventListener("click", () => {
      const [next] = this.add(Math.min(4 * this.shown, MOST_ADDED));
      next.querySelector("a").focus();
    });
  }

  show(entries) {
    Object.assign(this, { entries, shown: 0 });
    this.none.hidden = entries.length > 0;
    this.add(this.first);
  }

  add(count) {
    const added = this.entries.slice(this.shown, this.shown + count).map(this.reveal);
    this.shown += added.length;
    const left = this.entries.length - this.shown;
    this.more.hidden = !left;
    if (this.unprinted) this.unprinted.textContent = left ? `${left.toLocaleString("en")} more are not printed.` : "";
    this.more.textContent = `Show more (${left.toLocaleString("en")} left)`;
    return added;
  }
}

function linkTable(section, links) {
  const body = section.querySelector("tbody");
  const pager = new Pager(section, FIRST_ROWS, (link) => body.appendChild(links.row(link)));
  return (state) => {
    for (const header of section.querySelectorAll("th")) {
      const column = header.dataset.sort;
      header.ariaSort = { [column]: "ascending", [`-${column}`]: "descending" }[state.sort] ?? null;
    }
    const matches = links.ordered(state.sort).filter(links.matcher(state));
    body.replaceChildren();
    pager.show(matches);
    return matches.length;
  };
}

/* Folded items are printed too. A rack's work is what is to be done in that rack. */
function workList(section, links) {
  const items = [...section.querySelectorAll(".work > li")].map((node) => ({
    node,
    places: [...node.querySelectorAll("[data-rack]")].map((place) => ({
      rack: place.dataset.rack,
      link: links.numbers.get(place.querySelector("a").textContent),
    })),
  }));
  const pager = new Pager(section, +section.querySelector(".more").dataset.first, ({ node }) => {
    node.classList.remove("folded");
    return node;
  });
  return (state) => {
    const matches = links.matcher(state);
    const fits = ({ link, rack }) =>
      link === undefined ? !isFiltered(state) : matches(link) && [rack, ""].includes(state.rack);
    for (const { node, places } of items) {
      node.hidden = !places.some(fits);
      node.classList.add("folded");
    }
    pager.show(items.filter(({ node }) => !node.hidden));
    section.querySelector("h2 small").textContent = outOf(pager.entries.length, items.length);
  };
}

function outOf(some, all) {
  return [...new Set([some, all])].map((count) => count.toLocaleString("en")).join(" of ");
}
