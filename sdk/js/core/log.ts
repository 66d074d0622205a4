// `console`, which writes to the plugin's log.

import { log, type Level } from "../bindings/runtime.ts";
import { HostError } from "./errors.ts";
import { whenStarted } from "./startup.ts";

/** One line of text for any value. An error comes with where it was thrown. */
export function show(value: unknown): string {
  if (value instanceof HostError) return value.message;
  if (value instanceof Error) return `${value} ${value.stack?.trim().replace(/\s*\n\s*/g, ", ") ?? ""}`.trimEnd();
  if (typeof value !== "object") return String(value);
  try {
    return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? String(part) : part));
  } catch {
    // It holds itself.
    return Object.prototype.toString.call(value);
  }
}

function logger(level: Level) {
  return (...values: unknown[]): void => {
    const line = values.map(show).join(" ");
    whenStarted(() => log(level, line));
  };
}

export const pluginConsole = {
  trace: logger("debug"),
  debug: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
};
