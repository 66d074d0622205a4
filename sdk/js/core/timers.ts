// `setTimeout` and `setInterval`, on the host's timers.

import { cancelTimer, setTimer } from "../bindings/runtime.ts";
import { whenStarted } from "./startup.ts";

type Callback = (...args: unknown[]) => unknown;

/** The longest that the host takes, which is 49 days. */
const MAX_MILLISECONDS = 2 ** 32 - 1;

/** An interval keeps its id, but has a new timer of the host's for each round. */
const hostTimers = new Map<number, bigint | undefined>();
const callbacks = new Map<bigint, () => unknown>();
let lastId = 0;

function schedule(callback: Callback, delay: number, args: unknown[], repeats: boolean): number {
  if (typeof callback !== "function") throw new TypeError("a timer takes a function to call");
  const id = ++lastId;
  const milliseconds = Math.min(Math.max(Math.ceil(delay) || 0, repeats ? 1 : 0), MAX_MILLISECONDS);
  const arm = () => {
    const timer = setTimer(milliseconds);
    hostTimers.set(id, timer);
    callbacks.set(timer, () => {
      if (repeats) arm();
      else hostTimers.delete(id);
      return callback(...args);
    });
  };
  hostTimers.set(id, undefined);
  whenStarted(() => hostTimers.has(id) && arm());
  return id;
}

function clear(id: number): void {
  const timer = hostTimers.get(id);
  hostTimers.delete(id);
  if (timer !== undefined && callbacks.delete(timer)) cancelTimer(timer);
}

/** What to call now that a timer is due, unless the plugin set it with `runtime.setTimer`. */
export function takeCallback(timer: bigint): (() => unknown) | undefined {
  const callback = callbacks.get(timer);
  callbacks.delete(timer);
  return callback;
}

export const timers = {
  setTimeout: (callback: Callback, delay = 0, ...args: unknown[]) => schedule(callback, delay, args, false),
  setInterval: (callback: Callback, delay = 0, ...args: unknown[]) => schedule(callback, delay, args, true),
  setImmediate: (callback: Callback, ...args: unknown[]) => schedule(callback, 0, args, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};
