// Send each action to the server with the state, in turn, and draw the reply.

import { announce, download, enclose, upload } from "./files.js";
import { Memory, inAddress } from "./memory.js";
import { morph } from "./morph.js";

const POLL = 400; // milliseconds between looks at a running job
const FINISH = 40; // and before asking for the rest of a screen, so that a dragged slider comes first
const RETRY = 500; // and between tries to connect
const PATIENCE = 350; // and before a wait is shown, since restyling the screen would slow a quick reply
const LOST =
  "The connection to blicket is lost, so its numbers are hidden. Your work is kept. " +
  "Start blicket again, and this page will carry on by itself.";

const [main, notice, lost, undo, redo] = ["main", "#notice", "#lost", "#undo", "#redo"].map((selector) =>
  document.querySelector(selector),
);
const memory = new Memory();
// Each entry has an `action` and perhaps its `control`, or else a `move` to another state, or is a mere look.
const queue = [];
const edited = new Set();
let state = memory.opening();
let socket, sent, typing, poll, noticeEnds, waitShows;

function connect() {
  socket = new WebSocket(`ws://${location.host}/socket?visit=${memory.visit}`);
  socket.onopen = () => enqueue({});
  socket.onmessage = (message) => receive(JSON.parse(message.data));
  socket.onclose = () => {
    if (sent) queue.unshift(sent);
    sent = null;
    showConnection(false);
    setTimeout(connect, RETRY);
  };
}

function showConnection(isOpen) {
  if (isOpen === !lost.textContent) return;
  lost.textContent = isOpen ? "" : LOST;
  for (const part of [main, document.querySelector("header")]) part.inert = !isOpen;
}

function setBusy(isBusy) {
  main.ariaBusy = String(isBusy);
  if (isBusy) {
    waitShows ??= setTimeout(() => main.classList.add("waiting"), PATIENCE);
  } else {
    clearTimeout(waitShows);
    waitShows = null;
    main.classList.remove("waiting");
  }
}

function enqueue(entry) {
  // A dragged slider's positions that it has already left are never computed.
  if (entry.isTyping && queue.at(-1)?.control === entry.control) queue.pop();
  clearTimeout(poll); // its reply will ask again if need be
  queue.push(entry);
  if (entry.action || entry.move) setBusy(true);
  sendNext();
}

function sendNext() {
  if (sent || !queue.length || socket.readyState !== WebSocket.OPEN) return;
  sent = queue.shift();
  sent.from ??= state;
  if (sent.move) state = sent.move() ?? state;
  sent.move &&= () => null; // it is not made twice if the connection fails now
  if (!queue.some((entry) => entry.control === sent.control)) edited.delete(sent.control);
  socket.send(JSON.stringify({ ...state, action: sent.action ?? [] }));
}

async function receive(reply) {
  const entry = sent;
  state = { step: reply.step, link: reply.link, data: reply.data };
  memory.visit = reply.visit;
  const isChanged = ["link", "data"].some((part) => JSON.stringify(state[part]) !== JSON.stringify(entry.from[part]));
  if (entry.action && isChanged && !entry.isAutomatic) {
    if (!entry.isTyping || typing !== entry.control) memory.remember(entry.from);
    typing = entry.isTyping ? entry.control : null;
  }
  memory.save(state, { isEdit: isChanged && Boolean(entry.action || entry.isUndo), isNewStep: entry.isNewStep });
  draw(reply, entry);
  if (reply.download) download(...reply.download);
  if (reply.missing.length) {
    const own = socket;
    sent = { from: state }; // holds the queue, and is only a look if the connection fails meanwhile
    const { lost: ids, isFull } = await upload(reply.visit, reply.missing);
    if (own.readyState !== WebSocket.OPEN) return;
    queue.unshift({ action: ids.length ? ["lose_files", ids, isFull] : null, isAutomatic: true });
  }
  sent = null;
  clearTimeout(poll);
  if (reply.running || reply.unfinished) poll = setTimeout(() => enqueue({}), reply.unfinished ? FINISH : POLL);
  setBusy(false);
  if (queue.length) setBusy(true);
  sendNext();
}

function draw(reply, entry) {
  const hadFocus = main.contains(document.activeElement);
  morph(main, reply.html, edited);
  showConnection(true);
  document.body.classList.toggle("has-study", Boolean(state.link));
  for (const step of document.querySelectorAll("nav button")) {
    step.ariaCurrent = step.dataset.step === state.step ? "step" : null;
  }
  undo.ariaDisabled = String(!memory.past.length);
  redo.ariaDisabled = String(!memory.future.length);
  if (reply.notice || entry.action || entry.move) say(reply.notice, reply.refused);
  if (entry.from.step !== state.step || !entry.from.link !== !state.link) scrollTo(0, 0);
  if (hadFocus && document.activeElement === document.body) {
    const home = document.getElementById(entry.section) ?? main.querySelector("h1");
    home.tabIndex = -1;
    home.focus({ preventScroll: true });
  }
}

function say(text, isRefusal = false) {
  notice.textContent = text;
  notice.className = isRefusal ? "refusal" : "";
  clearTimeout(noticeEnds);
  if (!isRefusal) noticeEnds = setTimeout(() => notice.replaceChildren(), 8000);
}

function act(control, values, isTyping = false) {
  const action = [...JSON.parse(control.dataset.do), ...values];
  enqueue({ action, control, isTyping, section: control.closest("section")?.id });
}

function travel(from, to) {
  const move = () => {
    if (!memory[from].length) return null;
    typing = null;
    memory[to].push(state);
    return memory[from].pop();
  };
  enqueue({ move, isUndo: true });
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  if (!button || button.ariaDisabled === "true") return;
  if (button === undo) return travel("past", "future");
  if (button === redo) return travel("future", "past");
  if (button.dataset.step) return enqueue({ move: () => ({ ...state, step: button.dataset.step }), isNewStep: true });
  if (button.id === "share") return share();
  // The second half of a double click would land on whatever the first half left there.
  if (event.detail > 1 && !button.matches(".repeats")) return;
  if (!("takesList" in button.dataset)) return act(button, []);
  const list = button.previousElementSibling;
  act(button, [list.value]);
  list.value = "";
});

async function share() {
  try {
    await navigator.clipboard.writeText(`${location.origin}/#${state.step}/${state.link}`);
    say("The link is copied. It holds the study and the sliders, and no one’s answers. It opens wherever blicket is running.");
  } catch {
    say("Copy the address from the top of the browser. It holds the study and the sliders, and no one’s answers.");
  }
}

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.do || target.type === "file") return;
  edited.add(target);
  if (target.dataset.when === "input") act(target, [target.value], true);
});

document.addEventListener("change", async ({ target }) => {
  if (!target.dataset.do || target.dataset.when === "input") return;
  if (target.type !== "file") return act(target, [target.type === "checkbox" ? target.checked : target.value]);
  const files = [...target.files];
  target.value = ""; // so that the same file can be chosen again
  try {
    if (files.length) act(target, ["large" in target.dataset ? announce(files) : await enclose(files[0])]);
  } catch (error) {
    say(error.message, true);
  }
});

// Each drag, and each stay in a text field, is one action to undo.
for (const name of ["focusin", "pointerdown"]) document.addEventListener(name, () => (typing = null));
document.addEventListener("focusout", ({ target }) => {
  if (!queue.some((entry) => entry.control === target)) edited.delete(target);
});

document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  if (event.target.matches("[type=text], textarea")) return; // which have an undo of their own
  event.preventDefault();
  (event.shiftKey ? redo : undo).click();
});

// Back and Forward go between the steps and keep the work. An address that we did not make is a link to open.
addEventListener("popstate", (event) => {
  const linked = inAddress();
  const move = () => {
    if (event.state || !linked) return { ...state, step: linked?.step ?? "study" };
    if (linked.link !== state.link) memory.remember(state);
    return { ...linked, data: linked.link === state.link ? state.data : {} };
  };
  enqueue({ move });
});

connect();
