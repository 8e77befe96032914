/* The dialog that tells one link's story. */

function storyDialog(dialog, links, onClose) {
  const [title, body] = ["h2", ":scope > div"].map((selector) => dialog.querySelector(selector));
  const packs = document.querySelectorAll(".packed-stories");
  let wanted = "";

  dialog.querySelector("header button").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => wanted && !dialog.open && onClose());
  dialog.addEventListener("keydown", (event) => event.key === "Tab" && keepFocus(event, dialog));

  return async (id) => {
    wanted = id;
    if (!id) return dialog.close();
    const link = links.numbers.get(id);
    const number = links.story[link] ?? null;
    const pack = number !== null && (await unpack(packs[Math.floor(number / links.storiesAPack)]));
    if (wanted !== id) return;
    const marks = link === undefined ? [] : [" ", statusBadge(links.status[link])];
    if (links.quarantined[link]) marks.push(" ", element("span", { class: "tag" }, "quarantined"));
    title.replaceChildren(id, ...marks);
    if (pack) {
      const [html, charts] = pack.map((each) => each[number % links.storiesAPack]);
      body.innerHTML = html; // Its template has escaped every name.
      if (charts) body.querySelector(".charts").append(...drawCharts(charts));
    } else {
      body.replaceChildren(link === undefined ? note("This night's report has no such link.") : briefStory(links, link));
    }
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
  };
}

/* For a link that is ok, or beyond the page's room for stories. */
function briefStory(links, link) {
  const end = (side) => {
    const [port, rack, serial] = ["", "Rack", "Serial"].map((name) => links[side + name][link]);
    return port && [port, `Rack ${rack ?? "not known"}`, serial].filter(Boolean).join(" · ");
  };
  const facts = {
    A: end("a"),
    Z: end("z"),
    "Risk in 7 days": links.percent[link],
    "Flaps in 30 days": `${links.flaps[link]}`,
    Cause: [CAUSES.get(links.cause[link]), links.evidence[link]].filter(Boolean).join(": "),
    Advice: [links.step[link], links.adviceNote[link]].filter(Boolean).join(": ") || "None",
    Ticket: links.ticket[link],
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  const rows = known.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  const hint = element("p", {}, element("code", {}, "flapcast show"), " gives its readings and its history.");
  return element("div", {}, element("dl", { class: "facts" }, ...rows), hint);
}

/* A modal dialog would let Tab go on to the browser's own controls. */
function keepFocus(event, dialog) {
  const stops = [...dialog.querySelectorAll("a, button, summary")].filter((stop) => stop.checkVisibility());
  const [from, to] = event.shiftKey ? [stops[0], stops.at(-1)] : [stops.at(-1), stops[0]];
  if (document.activeElement === from || document.activeElement === dialog) {
    event.preventDefault();
    to.focus();
  }
}
