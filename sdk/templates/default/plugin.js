// Marks panes whose last command failed.

import { setBadge } from "lockpane:plugin/status@0.1.0";

export function start() {
  console.log("watching for failed commands");
}

export function onCommandFinished(pane, exitCode) {
  setBadge(pane, exitCode ? `exit ${exitCode}` : undefined);
}
