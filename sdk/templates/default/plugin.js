// Marks panes whose last command failed.

import { setBadge } from "lockpane:plugin/status";

export function start() {
  console.log("watching for failed commands");
}

export function onCommandFinished(pane, exitCode) {
  setBadge(pane, exitCode ? `exit ${exitCode}` : undefined);
}
