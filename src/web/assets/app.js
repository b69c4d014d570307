// @ts-check
// Every page works without this. It keeps one current, keeps what is typed, and spares it a reload.
"use strict";

const POLL_MS = 600;
/** No event announces a driver's death, a leg's output or a hand edit, so a page also looks every few polls. */
const TICK_POLLS = 4;
/** After an action the page shifts, and a second click would fall on something else. */
const SETTLE_MS = 500;
/** Attributes that are the reader's or this script's, and not the server's. */
const OURS = new Set(["open", "style", "tabindex", "aria-busy", "aria-invalid"]);
/** A server that is silent for so long is said to be, and then given up on. */
const [SILENT_MS, LOST_MS] = [5000, 30_000];

/** @param {string} id */
const byId = (id) => document.getElementById(id);
/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);
/**
 * The first of `node` and its later siblings that the server made, and not a script.
 * @param {ChildNode | null} node
 * @returns {ChildNode | null}
 */
const served = (node) => (node instanceof Element && node.hasAttribute("data-ours") ? served(node.nextSibling) : node);
/** @param {Response} reply */
const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");
/** @param {number} ms */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

const slider = /** @type {HTMLInputElement | null} */ (byId("at"));
const toast = /** @type {HTMLElement} */ (byId("toast"));

// Staying current

/**
 * Makes `old` like `fresh` by changing only what differs, so that focus, selection and typed text stay.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OURS.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.matches("textarea, [data-keep]")) return;

  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map(idOf));
  [...old.childNodes].filter((it) => served(it) === it && idOf(it) && !ids.has(idOf(it))).forEach((it) => it.remove());
  const named = new Map([...old.childNodes].map((it) => [idOf(it), it]));
  let at = served(old.firstChild);
  const drop = () => {
    const gone = at;
    at = served(at?.nextSibling ?? null);
    gone?.remove();
  };
  for (const next of wanted) {
    const isAlike = at && !idOf(at) && at.nodeName === next.nodeName;
    const match = idOf(next) ? named.get(idOf(next)) : isAlike ? at : null;
    named.delete(idOf(next));
    while (match && at && at !== match && !idOf(at)) drop();
    if (match && match === at) at = served(at.nextSibling);
    else old.insertBefore(match ?? next, at);
    if (match) morph(match, next);
  }
  while (at) drop();
}

/** @param {string} cause Why the page cannot catch up; empty if it has. */
function warn(cause) {
  const warning = /** @type {HTMLElement} */ (byId("offline"));
  const words = cause && `This page may be out of date. ${cause}`;
  if (warning.textContent !== words) warning.textContent = words;
  warning.hidden = !cause;
}

/** @param {Document} page @param {Response} reply */
function causeIn(page, reply) {
  const problem = page.querySelector("main [role=alert]");
  const parts = problem ? [...problem.children] : [page.body];
  return parts.map((part) => part.textContent?.trim()).join(". ").slice(0, 2000) || `The server said ${reply.status}.`;
}

const NO_ANSWER = "The server is not answering.";
let loads = 0;
let latestLoad = Promise.resolve();

/** @param {string} url */
function get(url) {
  const silence = setTimeout(() => warn(NO_ANSWER), SILENT_MS);
  return fetch(url, { signal: AbortSignal.timeout(LOST_MS) }).finally(() => clearTimeout(silence));
}

/**
 * The part of another page that answers a question of this one.
 * @param {string} url
 */
const answerAt = (url) => get(url).then(parse).then((page) => page.querySelector("#answer, main [role=alert]"), () => null);

let shownUrl = "";

/** Fetches the present address again, and takes in its live parts. */
function refresh() {
  return (latestLoad = takeIn(++loads));
}

/**
 * A load that is overtaken waits for the later one, since its caller expects the new page.
 * @param {number} load
 * @returns {Promise<void>}
 */
async function takeIn(load) {
  try {
    const reply = await get(location.href);
    // Another tab has been let in with a newer token, which a reload takes up.
    if (reply.status === 403 && localStorage.getItem("token") !== document.body.dataset.token) return location.reload();
    const fresh = reply.ok ? await parse(reply) : causeIn(await parse(reply), reply);
    if (load !== loads) return latestLoad;
    if (typeof fresh === "string") return warn(fresh);
    if (new URL(reply.url).pathname !== location.pathname) return location.assign(reply.url);
    if (reply.redirected) history.replaceState(null, "", reply.url);
    const steps = byId("steps");
    const isReading = steps && (steps.scrollHeight - steps.scrollTop - steps.clientHeight > 8 || String(getSelection()));
    const forms = shownUrl === location.href ? [...document.forms] : [];
    shownUrl = location.href;
    for (const part of document.querySelectorAll("[data-live]")) morph(part, fresh.getElementById(part.id) ?? part);
    if (!isReading || steps !== byId("steps")) showLatestStep();
    const latest = fresh.getElementById("at")?.getAttribute("max");
    if (slider && latest) {
      slider.max = latest;
      if (!new URL(location.href).searchParams.has("at")) slider.value = latest;
    }
    if (!toast.isConnected) document.body.append(toast);
    restoreDrafts();
    forms.filter((form) => !form.hasAttribute("aria-busy")).forEach(rescue);
    dispatchEvent(new Event("refreshed"));
    warn("");
  } catch {
    warn(NO_ANSWER);
  }
}

function showLatestStep() {
  byId("steps")?.scrollTo(0, 1e9);
}

let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (isPressing = false));

async function follow() {
  let seen = "";
  for (let polls = 1; ; polls++) {
    await sleep(POLL_MS);
    if (document.hidden || isPressing) continue;
    const head = await get(document.body.dataset.head ?? "").then((it) => it.text(), () => "");
    if (head && head === seen && polls % TICK_POLLS !== 0) continue;
    const began = performance.now();
    await refresh();
    seen = head;
    // A page that is dear to make is asked for less often.
    await sleep(performance.now() - began);
  }
}

// Drafts

/** @param {HTMLFormElement} form */
const draftKey = (form) => `draft ${form.dataset.draft ?? idOf(form)}`;
/** @param {HTMLFormElement} form */
const fieldsOf = (form) => /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("textarea, select, input:not([type=hidden])")]);
/** @param {HTMLInputElement} field */
const isTick = (field) => field.type === "radio" || field.type === "checkbox";
const restored = new WeakSet();

function restoreDrafts() {
  for (const form of document.forms) {
    if (form.method !== "post" || restored.has(form)) continue;
    restored.add(form);
    /** @type {(string | boolean)[]} */
    const draft = JSON.parse(localStorage.getItem(draftKey(form)) ?? "[]");
    fieldsOf(form).slice(0, draft.length).forEach((field, n) => {
      if (isTick(field)) field.checked = draft[n] === true;
      else field.value = String(draft[n]);
    });
    if (draft.length) form.closest("details.ask")?.setAttribute("open", "");
  }
  // The three statements come before the pick, so that they are reasons and not excuses.
  const pick = /** @type {HTMLFieldSetElement | null} */ (byId("pick"));
  if (pick) pick.disabled = ![...document.querySelectorAll("textarea")].every((it) => it.value.trim());
}

/**
 * Shows what was typed into a form that has gone, and what was said in its place.
 * @param {HTMLFormElement} form
 */
async function rescue(form) {
  const typed = fieldsOf(form).filter((it) => !isTick(it) && it.value.trim() && it.value !== it.defaultValue);
  const hasHeir = [...document.forms].some((it) => draftKey(it) === draftKey(form));
  if (hasHeir || !localStorage.getItem(draftKey(form))) return;
  localStorage.removeItem(draftKey(form));
  if (!typed.length) return;
  /** @param {string} tag @param {string} textContent */
  const made = (tag, textContent) => Object.assign(document.createElement(tag), { textContent, className: "prose" });
  const panel = Object.assign(document.createElement("div"), { className: "problem unsent", role: "alert" });
  panel.append(made("strong", "This was dealt with elsewhere, so your text was not sent:"), ...typed.map((it) => made("p", it.value)));
  byId("main")?.prepend(panel);
  panel.scrollIntoView({ block: "nearest" });
  const told = form.dataset.story ? await answerAt(form.dataset.story) : null;
  if (told) panel.append(made("strong", "It was told:"), made("p", told.textContent ?? ""));
}

addEventListener("input", (event) => {
  const form = /** @type {HTMLInputElement} */ (event.target).form;
  if (form?.method !== "post") return;
  localStorage.setItem(draftKey(form), JSON.stringify(fieldsOf(form).map((it) => (isTick(it) ? it.checked : it.value))));
  restoreDrafts();
});

// Actions

let settledAt = 0;

/**
 * Sends a form without leaving the page, so that a refusal or a lost connection costs nothing typed.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  if (form.hasAttribute("aria-busy") || performance.now() < settledAt) return;
  const question = form.querySelector(":checked[data-confirm]")?.getAttribute("data-confirm");
  if (question && !confirm(question)) return;
    /** Says it beside the field that it is about, or else beside the button. @param {string} words @param {string} role */
  const say = (words, role, name = "") => {
    const field = fieldsOf(form).find((it) => it.name === name);
    const place = form.querySelector(`.outcome[data-for="${name}"]`) ?? form.querySelector(".outcome:not([data-for])");
    const line = Object.assign(document.createElement("p"), { textContent: words, role });
    line.className = role === "alert" ? "problem" : "faint";
    form.querySelectorAll(".outcome").forEach((it) => it.replaceChildren());
    fieldsOf(form).forEach((it) => (it.ariaInvalid = it === field ? "true" : null));
    field?.focus();
    if (!words) return;
    // A form may go while it is being sent, and its refusal is still to be read.
    if (form.isConnected) place?.append(line);
    else tell([line], homes);
    line.scrollIntoView({ block: "nearest" });
  };
  const homes = [".actions", ".leg, .card", ".panel"].map((it) => form.closest(it));
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  form.setAttribute("aria-busy", "true");
  toast.replaceChildren();
  const slow = setTimeout(() => form.isConnected && say("Working…", "status"), SETTLE_MS);
  try {
    const reply = await fetch(form.getAttribute("action") ?? "", { method: "POST", body });
    clearTimeout(slow);
    const page = await parse(reply);
    if (!reply.ok) return say(causeIn(page, reply), "alert", page.querySelector("[data-field]")?.getAttribute("data-field") ?? "");
    const told = page.getElementById("toast");
    if (told?.dataset.did !== "already") {
      localStorage.removeItem(draftKey(form));
      if (form.matches("[data-leave]")) return location.assign(reply.url);
      (form.isConnected ? form : homes.find((it) => it?.isConnected))?.dispatchEvent(new Event("sent", { bubbles: true }));
      form.reset();
      form.closest("details.ask")?.removeAttribute("open");
    }
    say("", "status");
    await refresh();
    tell([...(told?.childNodes ?? [])], homes);
    settledAt = performance.now() + SETTLE_MS;
    if (!document.activeElement?.checkVisibility() || document.activeElement === document.body) toast.querySelector("button")?.focus();
  } catch {
    say(`${NO_ANSWER} What you typed is kept, and it is safe to send again.`, "alert");
  } finally {
    clearTimeout(slow);
    form.removeAttribute("aria-busy");
    if (!form.isConnected) rescue(form);
  }
}

/**
 * Shows an outcome in the first of `homes` that is still there, or else at the foot of the screen. It stays until the next.
 * @param {Node[]} words
 * @param {(Element | null)[]} homes
 */
function tell(words, homes) {
  (homes.find((it) => it?.checkVisibility()) ?? document.body).append(toast);
  toast.replaceChildren(...words);
  toast.scrollIntoView({ block: "nearest" });
}

// What a drop would cost is worked out only once it is being considered.
addEventListener("toggle", async (event) => {
  const link = /** @type {Element} */ (event.target).querySelector(":scope[open] > form a[data-load]");
  const answer = link && (await answerAt(link.getAttribute("href") ?? ""));
  if (!link || !answer) return;
  answer.removeAttribute("id");
  link.toggleAttribute("hidden", true);
  link.parentElement?.replaceChildren(link, answer);
}, true);

addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method === "post") {
    event.preventDefault();
    send(form, event.submitter);
  } else if (form.matches("[data-swap]")) {
    event.preventDefault();
    const url = new URL(location.pathname, location.href);
    for (const [name, value] of new FormData(form)) url.searchParams.set(name, String(value));
    go(url);
  }
});

// Moving about

/** @param {URL} url */
async function go(url) {
  const wasOpen = document.querySelector(".node[aria-current]");
  history.pushState(null, "", url);
  await refresh();
  centre();
  if (wasOpen && !byId("node") && !byId("found")) /** @type {SVGElement} */ (wasOpen).focus();
  else if (!document.activeElement?.matches("#attempts a")) showNode();
}

function showNode() {
  const shown = byId("node") ?? byId("found");
  shown?.focus({ preventScroll: true });
  shown?.scrollIntoView({ block: "start" });
}

/** Brings the open node, or else the first, to the middle of the graph if it is out of sight. */
function centre() {
  const canvas = byId("canvas");
  const node = canvas?.querySelector(".node[aria-current]") ?? canvas?.querySelector(".node");
  if (!canvas || !node) return;
  const [frame, box] = [canvas.getBoundingClientRect(), node.getBoundingClientRect()];
  const across = box.left < frame.left || box.right > frame.right;
  const down = box.top < frame.top || box.bottom > frame.bottom;
  canvas.scrollBy(
    across ? box.left - frame.left - Math.max(0, frame.width - box.width) / 2 : 0,
    down ? box.top - frame.top - (frame.height - box.height) / 2 : 0,
  );
}

/** @param {string} by A factor, or `fit`. The middle of the view stays where it is. */
function zoom(by) {
  const canvas = byId("canvas");
  const svg = canvas?.querySelector("svg");
  if (!canvas || !svg) return;
  const { width, height } = svg.viewBox.baseVal;
  const before = svg.getBoundingClientRect().width / width;
  const fit = Math.min(1, canvas.clientWidth / width, (innerHeight * 0.7) / height);
  const scale = by === "fit" ? fit : Math.min(3, Math.max(Math.min(fit, 0.2), before * Number(by)));
  const [x, y] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
  const [left, top] = [canvas.scrollLeft + x, canvas.scrollTop + y];
  Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  canvas.scrollTo((left * scale) / before - x, (top * scale) / before - y);
}

addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const by = target.closest("[data-zoom]")?.getAttribute("data-zoom");
  const link = target.closest(`a[data-swap][href^="${location.pathname}?"]`);
  if (by) zoom(by);
  else if (target.closest("[data-hide]")) toast.replaceChildren();
  else if (event.detail > 1 && target.closest("button, a, summary")) event.preventDefault();
  else if (link && !event.metaKey && !event.ctrlKey && !event.shiftKey) {
    event.preventDefault();
    go(new URL(link.getAttribute("href") ?? "", location.href));
  }
});

// A finger pans by scrolling. A mouse does so by dragging the background.
addEventListener("pointerdown", (event) => {
  const target = /** @type {Element} */ (event.target);
  const canvas = target.closest(".node") ? null : target.closest("#canvas svg")?.parentElement;
  if (!canvas || event.pointerType !== "mouse") return;
  const drag = new AbortController();
  const [left, top] = [canvas.scrollLeft + event.clientX, canvas.scrollTop + event.clientY];
  addEventListener("pointermove", (move) => canvas.scrollTo(left - move.clientX, top - move.clientY), drag);
  addEventListener("pointerup", () => drag.abort(), drag);
});

byId("board")?.addEventListener("wheel", (event) => {
  if (!event.ctrlKey || !(/** @type {Element} */ (event.target).closest("#canvas"))) return;
  event.preventDefault();
  zoom(String(Math.exp(-Math.sign(event.deltaY) / 10)));
}, { passive: false });

slider?.addEventListener("input", () => {
  const url = new URL(location.href);
  if (slider.value === slider.max) url.searchParams.delete("at");
  else url.searchParams.set("at", slider.value);
  history.replaceState(null, "", url);
  // What is above the slider changes its height, and the slider must not move from under the hand.
  const top = slider.getBoundingClientRect().top;
  refresh().then(() => scrollBy(0, slider.getBoundingClientRect().top - top));
});

addEventListener("popstate", () => {
  if (slider) slider.value = new URL(location.href).searchParams.get("at") ?? slider.max;
  refresh();
});

addEventListener("keydown", (event) => {
  if (/** @type {Element} */ (event.target).matches("textarea, select, input:not([type=range])")) return;
  if (event.key === "Escape") byId("close")?.click();
  if (event.key === "/" && byId("find")) {
    event.preventDefault();
    byId("find")?.focus();
  }
});

// Going back may bring a page out of the browser's memory, as it was.
addEventListener("pageshow", (event) => event.persisted && refresh());

localStorage.setItem("token", document.body.dataset.token ?? "");
document.body.classList.add("has-script");
if (toast.dataset.did) {
  const url = new URL(location.href);
  url.searchParams.delete("did");
  history.replaceState(null, "", url);
}
shownUrl = location.href;
toast.toggleAttribute("data-ours");
restoreDrafts();
showLatestStep();
centre();
showNode();
if (document.querySelector("[data-live]")) follow();
