// @ts-check
// Notes on the lines of a review. They are kept in this browser until they are sent, as one revision.
"use strict";

/** @typedef {{file: string, line: string, quote: string, leg: string, text: string}} Note */

const QUOTE_CHARS = 200;
const notesKey = () => `notes ${byId("changes")?.dataset.notes}`;
/** @type {Note[]} */
let notes = JSON.parse(localStorage.getItem(notesKey()) ?? "[]");
/** @type {WeakMap<Note, HTMLElement>} */
const editors = new WeakMap();

const written = () => notes.filter((note) => note.text.trim());
/** @param {Element} line */
const quoteOf = (line) => (line.textContent ?? "").trimEnd().slice(0, QUOTE_CHARS);
/** @param {Note} note */
const placeOf = (note) => `${note.file}:${note.line}`;

/**
 * The line that a note is about, if this view has it. It may have moved since.
 * @param {Note} note
 */
function lineOf(note) {
  const files = [...document.querySelectorAll(`pre[data-file="${CSS.escape(note.file)}"]`)];
  const alike = files.flatMap((file) => [...file.querySelectorAll("[data-n]")]).filter((it) => quoteOf(it) === note.quote);
  return alike.find((it) => it.getAttribute("data-n") === note.line) ?? (alike.length === 1 ? alike[0] : undefined);
}

/** @param {Note} note */
function editorOf(note) {
  const known = editors.get(note);
  if (known) return known;
  const editor = Object.assign(document.createElement("label"), { className: "note", textContent: `Your note on ${placeOf(note)}` });
  const field = Object.assign(document.createElement("textarea"), { rows: 2, value: note.text });
  editor.toggleAttribute("data-ours");
  editor.append(field);
  field.addEventListener("input", () => {
    note.text = field.value;
    keepNotes();
  });
  field.addEventListener("keydown", (event) => event.key === "Escape" && focusLine(editor.previousElementSibling));
  // A blank note goes a moment later, so that the page does not shift under a press.
  field.addEventListener("blur", () => setTimeout(() => {
    if (note.text.trim() || document.activeElement === field) return;
    notes = notes.filter((it) => it !== note);
    editor.remove();
  }, SETTLE_MS));
  editors.set(note, editor);
  return editor;
}

function keepNotes() {
  const count = written().length;
  if (count) localStorage.setItem(notesKey(), JSON.stringify(written()));
  else localStorage.removeItem(notesKey());
  Object.assign(byId("to-send") ?? {}, { hidden: !count, textContent: `${count} ${count === 1 ? "note" : "notes"} to send` });
  document.querySelector("#notes form textarea")?.toggleAttribute("required", !count);
}

function showNotes() {
  for (const note of notes) {
    const [line, editor] = [lineOf(note), editorOf(note)];
    if (!line && editor.parentElement !== byId("strays")) byId("strays")?.append(editor);
    else if (line && line.nextElementSibling !== editor) line.after(editor);
  }
  keepNotes();
}

/** @param {Element} line */
function openNote(line) {
  const [file, leg] = ["data-file", "data-leg"].map((name) => line.closest(`[${name}]`)?.getAttribute(name) ?? "");
  const fresh = { file, line: line.getAttribute("data-n") ?? "", quote: quoteOf(line), leg, text: "" };
  const note = notes.find((it) => placeOf(it) === placeOf(fresh) && it.quote === fresh.quote) ?? fresh;
  if (note === fresh) notes.push(note);
  line.after(editorOf(note));
  editorOf(note).querySelector("textarea")?.focus();
}

/** @param {Element | null | undefined} line */
function focusLine(line) {
  line?.setAttribute("tabindex", "-1");
  /** @type {HTMLElement | undefined} */ (line)?.focus();
}

const LINE = "[data-notes] pre[data-file] > [data-n]";

addEventListener("click", (event) => {
  const line = /** @type {Element} */ (event.target).closest(LINE);
  if (line && !String(getSelection())) openNote(line);
});

addEventListener("keydown", (event) => {
  const target = /** @type {Element} */ (event.target);
  const file = target.closest("[data-notes] pre[data-file]");
  if (!file || target.matches("textarea")) return;
  const lines = [...file.querySelectorAll("[data-n]")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = step && lines[lines.indexOf(target) + step];
  if (next) focusLine(next);
  else if (event.key === "Enter" && target.matches(LINE)) openNote(target);
  else return;
  event.preventDefault();
});

addEventListener("formdata", (event) => {
  if (!(/** @type {Element} */ (event.target).closest("#notes"))) return;
  const { formData } = /** @type {FormDataEvent} */ (event);
  const told = written().map((it) => `At ${placeOf(it)}${it.leg && `, as the leg ${it.leg} left it`}:\n> ${it.quote}\n${it.text.trim()}`);
  const opening = String(formData.get("note")).trim() || (told.length ? "Work in the notes from the review" : "");
  formData.set("note", [opening, ...told].join("\n\n"));
});

addEventListener("sent", (event) => {
  if (!(/** @type {Element} */ (event.target).closest("#notes"))) return;
  notes.splice(0).forEach((note) => editors.get(note)?.remove());
  keepNotes();
});

addEventListener("refreshed", showNotes);
showNotes();
