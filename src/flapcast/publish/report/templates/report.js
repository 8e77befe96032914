/* The address holds the page's state: its filters, its order and the open link. */

const form = document.querySelector("#filters");
const headers = [...document.querySelectorAll("#links th")];
const links = new Links(await unpack(document.querySelector("#packed-links")));
const showLinks = linkTable(document.querySelector("#links"), links);
const showWork = workList(document.querySelector("#to-do"), links);
const showStory = storyDialog(document.querySelector("dialog"), links, closeStory);
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));
let listed;

function stateOf(address) {
  const given = new URLSearchParams(address.slice(1));
  const state = Object.fromEntries([...FILTERS, "sort", "link"].map((name) => [name, given.get(name) ?? ""]));
  const sorts = headers.some((header) => header.dataset.sort === state.sort.replace(/^-/, ""));
  return { ...state, sort: sorts ? state.sort : "" };
}

function addressWith(changes) {
  const state = { ...stateOf(location.hash), ...changes };
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

function change(changes) {
  history.replaceState(history.state, "", addressWith(changes));
  show();
}

/* A story is a step in the browser's history, so that Back closes it. */
function openStory(link) {
  history.pushState({ story: true }, "", addressWith({ link }));
  show();
}

function closeStory() {
  if (history.state?.story) history.back();
  else change({ link: "" });
}

function show() {
  const state = stateOf(location.hash);
  if (listed !== addressWith({ link: "" })) {
    listed = addressWith({ link: "" });
    const filtered = isFiltered(state);
    for (const name of FILTERS) setControl(form.elements[name], state[name]);
    form.querySelector("output").value = `${showLinks(state).toLocaleString("en")} of ${links.id.length.toLocaleString("en")} links`;
    form.querySelector("[type=reset]").hidden = !filtered;
    document.querySelector("#overview").hidden = filtered;
    showWork(state);
  }
  showStory(state.link);
}

/* Another night's address may name a cause or a rack that this night lacks. */
function setControl(control, value) {
  if (control.value !== value) control.value = value;
  if (control.value !== value) control.add(new Option(value, value, false, true));
}

function follow(event) {
  const anchor = event.target.closest("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { link, status } = stateOf(anchor.hash);
  if (link) return openStory(link);
  if (status) change({ ...NO_FILTERS, status });
  const target = status ? form : document.querySelector(anchor.hash);
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

form.addEventListener("input", ({ target }) => change({ [target.name]: target.value }));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => {
  event.preventDefault();
  change(NO_FILTERS);
  form.elements.q.focus();
});
for (const header of headers) {
  header.addEventListener("click", () => {
    const descending = header.ariaSort ? header.ariaSort === "ascending" : header.matches(".figure");
    change({ sort: (descending ? "-" : "") + header.dataset.sort });
  });
}
document.addEventListener("click", follow);
window.addEventListener("popstate", show);

const { link: pasted } = stateOf(location.hash);
if (pasted && !history.state?.story) {
  history.replaceState(null, "", addressWith({ link: "" }));
  openStory(pasted);
} else {
  show();
}
