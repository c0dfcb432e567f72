// What outlasts the page: the address, Undo and the latest work. Only links are stored, and never `data`.

const MAX_UNDO = 200;
const SETTLE = 300; // milliseconds without an edit

function read(storage, name) {
  try {
    return JSON.parse(window[storage].getItem(name));
  } catch {
    return null; // storage is turned off, and the address still has the work
  }
}

function write(storage, name, value) {
  try {
    window[storage].removeItem(name); // if there is no room for the new, the old must not pass for it
    window[storage].setItem(name, JSON.stringify(value));
  } catch {
    // likewise, or it is full
  }
}

export function inAddress() {
  const [step, link = ""] = location.hash.slice(1).split("/");
  return step ? { step, link, data: null } : null;
}

function setAddress({ step, link }, isNewStep) {
  const address = `#${step}/${link}`;
  if (address === location.hash && history.state) return;
  try {
    history[isNewStep ? "pushState" : "replaceState"]({ ours: true }, "", address);
  } catch {
    // browsers limit how often the address may change
  }
}

/** The states before and after the present one. */
export class Memory {
  #tab = read("sessionStorage", "blicket") ?? {};
  #addressChanges;
  past = this.#tab.past ?? [];
  future = [];
  visit = this.#tab.visit ?? "";

  /** An entry that we made may be older than this tab's work. A link from elsewhere can be undone. */
  opening() {
    const linked = inAddress();
    const latest = this.#tab.state ?? read("localStorage", "blicket");
    if (history.state && linked && this.#tab.state) return { ...latest, step: linked.step };
    if (linked && latest?.link && latest.link !== linked.link) this.remember(latest);
    return linked ?? latest ?? { step: "study", link: "", data: null };
  }

  remember(state) {
    this.past = [...this.past.slice(1 - MAX_UNDO), state];
    this.future = [];
  }

  /** Only an edit replaces the latest work, so that looking at someone's link does not. */
  save(state, { isEdit, isNewStep }) {
    const bare = ({ step, link }) => ({ step, link, data: null });
    const past = this.past.filter((each, at) => each.link !== (this.past[at + 1] ?? state).link);
    write("sessionStorage", "blicket", { state: bare(state), past: past.map(bare), visit: this.visit });
    if (isEdit) write("localStorage", "blicket", bare(state));
    clearTimeout(this.#addressChanges);
    // Changing the address is slow, so a mere edit waits. Meanwhile a reload goes by the tab's own copy.
    if (!isNewStep && history.state && inAddress()?.step === state.step) {
      this.#addressChanges = setTimeout(() => setAddress(state, false), SETTLE);
    } else {
      setAddress(state, isNewStep);
    }
  }
}
