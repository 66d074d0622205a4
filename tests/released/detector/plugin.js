// Tells what an agent is doing from the last row of its screen. Record the real one with `lockpane record`.

import { readScreen } from "lockpane:plugin/pane-read@0.1.0";
import { report } from "lockpane:plugin/status@0.1.0";
import { foreground } from "lockpane:plugin/workspace@0.1.0";

const AGENT = "my-agent";

function stateOf(row) {
  if (row.endsWith("[y/N]")) return "needs-approval";
  if (row.startsWith("Working")) return "working";
  return row.startsWith(">") ? "idle" : "unknown";
}

export function onScreenChanged(pane) {
  const job = foreground(pane, undefined);
  // The second word is for a script, which follows its interpreter.
  const programs = job.processes.flatMap(({ argv }) => argv.slice(0, 2));
  if (!programs.some((path) => path.split("/").pop() === AGENT)) return;
  const row = readScreen(pane, undefined).rows.findLast(Boolean) ?? "";
  report(pane, job.occupant, { agent: AGENT, state: stateOf(row), source: "screen", evidence: row });
}

export const onProgramChanged = onScreenChanged;
