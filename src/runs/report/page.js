/**
 * @typedef {{name: string, tags: string[], parts: [string, string, boolean][]}} Case
 * @typedef {{notes: string[], texts: [string, string][], cases: Case[]}} Detail
 */

/** How many cases are listed at a time. */
const BATCH = 100;

/**
 * Strings become text nodes, and so never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
function part(id, kind) {
  const element = document.getElementById(id);
  if (element instanceof kind) return element;
  throw new Error(`the page has no ${id}`);
}

/**
 * @param {string} packed
 * @returns {Promise<Detail>}
 */
function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (byte) => byte.charCodeAt(0));
  const stream = new Blob([bytes]).stream();
  return new Response(
    stream.pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

/**
 * @param {string} diff
 * @returns {HTMLElement[]}
 */
function paint(diff) {
  return diff.split(/(?<=\n)/).map((line) => {
    const tone = { "-": "old", "+": "new", "@": "faint" }[line[0]];
    return make("span", tone ?? "", line);
  });
}

/**
 * @param {Case} failed
 * @param {number} place
 * @returns {HTMLElement}
 */
function showCase({ name, tags, parts }, place) {
  const labels = tags.map((tag) => make("span", "tag", tag));
  const entry = make("details", "", make("summary", "", name, ...labels));
  for (const [heading, text, isDiff] of parts) {
    entry.append(
      make("h3", "", isDiff ? `${heading} (- original, + rewrite)` : heading),
      make("pre", "", ...(isDiff ? paint(text) : [text])),
    );
  }
  if (!parts.length) {
    entry.append(make("p", "faint", "This report has no more of it."));
  }
  entry.open = place === 0;
  return entry;
}

/**
 * @param {Case[]} cases
 * @returns {HTMLElement[]}
 */
function showCases(cases) {
  const [search, count] = [make("input", ""), make("span", "faint")];
  const [list, more] = [make("div", ""), make("button", "", "Show more")];
  let found = cases;
  const extend = () => {
    const shown = list.children.length;
    const next = found.slice(shown, shown + BATCH);
    list.append(...next.map((one, place) => showCase(one, shown + place)));
    more.hidden = shown + BATCH >= found.length;
    count.textContent = ` ${found.length} of ${cases.length} failing cases`;
  };
  search.type = "search";
  search.placeholder = search.ariaLabel = "Find a case";
  search.oninput = () => {
    const wanted = search.value.toLowerCase();
    found = cases.filter(({ name, tags, parts }) =>
      [name, ...tags, ...parts.map(([, text]) => text)].some((text) =>
        text.toLowerCase().includes(wanted),
      ),
    );
    list.replaceChildren();
    extend();
  };
  more.onclick = extend;
  extend();
  return [make("p", "", search, count), list, make("p", "", more)];
}

/** @param {HTMLButtonElement} cell */
async function showDetail(cell) {
  const packed = cell.nextElementSibling?.textContent ?? "";
  const { notes, texts, cases } = await unpack(packed);
  part("detail-title", HTMLElement).textContent = cell.title;
  part("detail-body", HTMLElement).replaceChildren(
    ...notes.map((note) => make("p", "", note)),
    ...(cases.length ? showCases(cases) : []),
    ...texts.flatMap(([heading, text]) => [
      make("h3", "", heading),
      make("pre", "", text),
    ]),
  );
  part("detail", HTMLDialogElement).showModal();
}

const tasks = part("tasks", HTMLTableElement).tBodies[0];
tasks.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) showDetail(target);
});

const findTask = part("find-task", HTMLInputElement);
findTask.oninput = () => {
  for (const row of tasks.rows) {
    const name = row.cells[0].textContent ?? "";
    row.hidden = !name.toLowerCase().includes(findTask.value.toLowerCase());
  }
};
