// Shows GitHub's checks for the commit in the focused pane.

import * as process from "lockpane:plugin/process";
import { settings } from "lockpane:plugin/runtime";
import { notify } from "lockpane:plugin/status";
import { HostError, type Part } from "lockpane:plugin/types";
import { addAction, setSegment } from "lockpane:plugin/ui";
import { listPanes, workingFolder } from "lockpane:plugin/workspace";

interface CheckRun {
  name: string;
  /** It is null while the check is running. */
  conclusion: string | null;
}

const HARMLESS = ["success", "neutral", "skipped"];

/** What GitHub said in this round, by the commit's address. */
const known = new Map<string, Promise<Part | undefined>>();
/** The commits whose checks were running when they were last asked for. */
const running = new Set<string>();
let looks = 0;

async function focusedCommit(): Promise<string | undefined> {
  const pane = listPanes().find((pane) => pane.focused);
  if (!pane) return;
  const git = (...words: string[]) => process.output(["git", ...words], { cwd: workingFolder(pane.id) });
  const [remote, head] = await Promise.all([git("remote", "get-url", "origin"), git("rev-parse", "HEAD")]);
  const repository = /(?:^|[@/])github\.com[:/]([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(remote.stdout.trim())?.[1];
  if (repository && head.status === 0) return `https://api.github.com/repos/${repository}/commits/${head.stdout.trim()}`;
}

function summary(runs: CheckRun[]): Part | undefined {
  const failed = runs.filter(({ conclusion }) => conclusion && !HARMLESS.includes(conclusion));
  const waiting = runs.filter(({ conclusion }) => !conclusion);
  if (failed.length > 0) return { text: `✗ ${failed.map(({ name }) => name).join(", ")}`, tone: "bad" };
  if (waiting.length > 0) return { text: `● ${waiting.length} running`, tone: "busy" };
  if (runs.length > 0) return { text: `✓ ${runs.length} ${runs.length === 1 ? "check" : "checks"}`, tone: "good" };
}

async function checksOf(commit: string): Promise<Part | undefined> {
  try {
    const response = await fetch(`${commit}/check-runs?per_page=100`, { timeoutMilliseconds: 20_000 });
    // The repository is private, or the commit has not been pushed.
    if (response.status === 404 || response.status === 422) return;
    if (!response.ok) return { text: `checks: GitHub said ${response.status}`, tone: "warning" };
    const part = summary((await response.json<{ check_runs: CheckRun[] }>()).check_runs);
    if (part?.tone === "busy") running.add(commit);
    else if (running.delete(commit) && part) notify(null, part.text);
    return part;
  } catch (error) {
    if (!(error instanceof HostError) || error.kind === "denied") throw error;
    return { text: "checks: offline", tone: "warning" };
  }
}

async function look(): Promise<void> {
  const turn = ++looks;
  const commit = await focusedCommit();
  if (commit && !known.has(commit)) known.set(commit, checksOf(commit));
  const part = commit && (await known.get(commit));
  // The focus may have moved on while this waited.
  if (turn === looks) setSegment("checks", part ? { parts: [part], action: "refresh" } : null);
}

function refresh(): Promise<void> {
  known.clear();
  return look();
}

export function start(): Promise<void> {
  addAction({ id: "refresh", title: "Look at this commit's checks again" });
  setInterval(refresh, Math.max(Number(settings({ minutes: 2 }).minutes) || 0, 1) * 60_000);
  return look();
}

export const onAction = refresh;
export const onPaneFocused = look;
export const onCommandFinished = look;
