// Keeps a tally in a floating pane, which is an ordinary terminal. The count outlives the session.

import * as store from "lockpane:plugin/store@0.1.0";
import * as ui from "lockpane:plugin/ui@0.1.0";

const bytes = (text) => new TextEncoder().encode(text);
const count = () => Number(new TextDecoder().decode(store.get("count")));

function draw(pane) {
  ui.write(pane, bytes(`\x1b[?25l\x1b[2J\x1b[H\x1b[1mCount: ${count()}\x1b[m\r\nSpace adds one, q closes`));
}

export function start() {
  ui.addAction({ id: "open", title: "Open the tally" });
}

export const onGrantsChanged = start;

export function onAction() {
  draw(ui.openPane("Tally", "floating"));
}

export function onKey(pane, key) {
  if (key === "q" || key === "Escape") return ui.closePane(pane);
  if (key === "Space") store.set("count", bytes(`${count() + 1}`));
  draw(pane);
}
