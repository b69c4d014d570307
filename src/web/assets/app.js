// @ts-check
// Every page works without this. It keeps one current, and spares it a reload.
"use strict";

const POLL_MS = 600;
/** A page that shows what no event announces, such as a running leg's log, looks every few polls. */
const TICK_POLLS = 4;

const slider = /** @type {HTMLInputElement | null} */ (document.getElementById("at"));
let isLoading = false;
let isOutdated = false;

/** Fetches the present address again and swaps in its live parts. Calls that overlap become one. */
async function refresh() {
  isOutdated = true;
  if (isLoading) return;
  isLoading = true;
  try {
    while (isOutdated) {
      isOutdated = false;
      const reply = await fetch(location.href);
      if (!reply.ok) return;
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      for (const part of document.querySelectorAll("[data-live]")) swap(part, fresh.getElementById(part.id));
      const latest = fresh.getElementById("at")?.getAttribute("max");
      if (slider && latest) {
        slider.max = latest;
        if (!new URL(location.href).searchParams.has("at")) slider.value = latest;
      }
    }
  } finally {
    isLoading = false;
  }
}

/**
 * Replaces a part, and keeps what the reader has opened, scrolled to and focused.
 * @param {Element} old
 * @param {Element | null} fresh
 */
function swap(old, fresh) {
  const isTyping = [...old.querySelectorAll("input")].some((it) => it.type !== "hidden" && it.value);
  if (!fresh || isTyping) return;
  for (const open of old.querySelectorAll("details[open]")) {
    fresh.querySelector(`#${CSS.escape(open.id)}`)?.setAttribute("open", "");
  }
  if (old.isEqualNode(fresh)) return;
  const focused = old.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const scrollers = ".canvas, .timeline, aside, pre";
  const places = [...old.querySelectorAll(scrollers)].map((it) => [it.scrollLeft, it.scrollTop]);
  old.replaceWith(fresh);
  fresh.querySelectorAll(scrollers).forEach((it, n) => it.scrollTo(places[n]?.[0] ?? 0, places[n]?.[1] ?? 0));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {URL} url */
async function open(url) {
  history.pushState(null, "", url);
  await refresh();
  centre();
  document.getElementById("node")?.scrollIntoView({ block: "nearest" });
}

/** Brings the open node, or else the first, to the middle of the graph if it is out of sight. */
function centre() {
  const canvas = document.getElementById("canvas");
  const node = canvas?.querySelector(".node[aria-current]") ?? canvas?.querySelector(".node");
  if (!canvas || !node) return;
  const [frame, box] = [canvas.getBoundingClientRect(), node.getBoundingClientRect()];
  const across = box.left < frame.left || box.right > frame.right;
  const down = box.top < frame.top || box.bottom > frame.bottom;
  canvas.scrollBy(
    across ? box.left - frame.left - (frame.width - box.width) / 2 : 0,
    down ? box.top - frame.top - (frame.height - box.height) / 2 : 0,
  );
}

async function follow() {
  const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
  let seen = "";
  for (let polls = 1; ; polls++) {
    await new Promise((wake) => setTimeout(wake, POLL_MS));
    if (document.hidden) continue;
    try {
      const reply = await fetch(document.body.dataset.head ?? "");
      offline.hidden = reply.ok;
      const head = await reply.text();
      const isDue = polls % TICK_POLLS === 0 && document.querySelector("[data-ticking]");
      if (reply.ok && (head !== seen || isDue)) await refresh();
      seen = head;
    } catch {
      offline.hidden = false;
    }
  }
}

slider?.addEventListener("input", () => {
  const url = new URL(location.href);
  if (slider.value === slider.max) url.searchParams.delete("at");
  else url.searchParams.set("at", slider.value);
  history.replaceState(null, "", url);
  refresh();
});

addEventListener("popstate", () => {
  if (slider) slider.value = new URL(location.href).searchParams.get("at") ?? slider.max;
  refresh();
});

addEventListener("click", (event) => {
  const link = /** @type {Element} */ (event.target).closest("a[data-swap]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  open(new URL(link.getAttribute("href") ?? "", location.href));
});

addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!form.matches("[data-swap]")) return;
  event.preventDefault();
  const url = new URL(location.pathname, location.href);
  for (const [name, value] of new FormData(form)) url.searchParams.set(name, String(value));
  form.reset();
  open(url);
});

addEventListener("keydown", (event) => {
  const isTyping = /** @type {Element} */ (event.target).matches("textarea, input:not([type=range])");
  const find = document.getElementById("find");
  if (event.key === "Escape") document.getElementById("close")?.click();
  if (event.key === "/" && !isTyping && find) {
    event.preventDefault();
    find.focus();
  }
});

// The three statements come before the pick, so that they are reasons and not excuses.
const pick = /** @type {HTMLFieldSetElement | null} */ (document.getElementById("pick"));
if (pick) {
  const statements = [...document.querySelectorAll("textarea")];
  const unlock = () => (pick.disabled = !statements.every((it) => it.value.trim()));
  statements.forEach((it) => it.addEventListener("input", unlock));
  unlock();
}

centre();
if (document.querySelector("[data-live]")) follow();
