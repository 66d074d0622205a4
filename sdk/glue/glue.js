// Joins a plugin's plain functions to the interfaces that its component exports. It is loaded before the plugin, so
// that it can add the globals which QuickJS lacks.

import { log } from "lockpane:plugin/runtime@0.1.0";

const show = (value) => {
  if (value instanceof Error) return `${value} ${value.stack?.trim().replace(/\s*\n\s*/g, ", ") ?? ""}`;
  if (typeof value !== "object") return String(value);
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? String(part) : part));
};

const logger =
  (level) =>
  (...values) =>
    log(level, values.map(show).join(" "));

Object.assign(globalThis, {
  console: { debug: logger("debug"), log: logger("info"), info: logger("info"), warn: logger("warn"), error: logger("error") },
  TextEncoder: class {
    encode(text = "") {
      return Uint8Array.from(unescape(encodeURIComponent(text.toWellFormed())), (byte) => byte.charCodeAt(0));
    }
  },
  // Throws on bytes that are not UTF-8, as the standard one does with `fatal`.
  TextDecoder: class {
    decode(bytes) {
      return decodeURIComponent(Array.from(bytes ?? [], (byte) => `%${byte.toString(16).padStart(2, "0")}`).join(""));
    }
  },
});

/** Fails the build over a handler that would never be called. `withheld` gives the capability that each one lacks. */
export function check(plugin, offered, withheld) {
  for (const name of Object.keys(plugin).filter((name) => !offered.includes(name))) {
    if (Object.hasOwn(withheld, name)) throw new Error(`${name} needs [capabilities.${withheld[name]}] in plugin.toml`);
    if (/^on[A-Z_]/.test(name)) throw new Error(`${name} is not a handler; this plugin can have ${offered.join(", ")}`);
  }
  for (const name of ["judge", "onRun"].filter((name) => offered.includes(name) && !plugin[name])) {
    throw new Error(`with the capabilities in plugin.toml, plugin.js must export the function ${name}`);
  }
}

/** Tells whoever waits on a handler that it has failed. */
function giveUp(name, args, why, isDenial, { commands, assistant }) {
  if (name === "onAsk") assistant.finish(args[0], { tag: "err", val: { tag: "failed", val: why } });
  if (name === "onRun" || name === "onStdin") {
    const run = args[0].run ?? args[0];
    commands.writeStderr(run, new TextEncoder().encode(`error: ${why}\n`));
    commands.exit(run, isDenial ? 3 : 1);
  }
}

/** One exported interface. `names` gives the plugin's name for each function, and `modules` the imported interfaces. */
export function handlers(plugin, names, returning, modules) {
  const guarded = (name, args) => {
    try {
      const result = plugin[name]?.(...args);
      if (result instanceof Promise) throw new Error("a handler cannot be async; to wait, set a timer");
      return returning.includes(name) ? result : undefined;
    } catch (thrown) {
      const refusal = Object(thrown).payload;
      const why = refusal ? show(refusal.val) : show(thrown);
      // The host gives this line as the reason for stopping the plugin.
      log("error", name === "start" && !refusal ? `panicked in start: ${why}` : `${name}: ${why}`);
      if (name === "start" && !refusal) throw thrown;
      if (name === "judge") return { verdict: "ask", reason: `its judge failed: ${why}` };
      try {
        giveUp(name, args, why, refusal?.tag === "denied", modules);
      } catch {
        // Nobody was waiting any more.
      }
    }
  };
  return Object.fromEntries(Object.entries(names).map(([exported, name]) => [exported, (...args) => guarded(name, args)]));
}
