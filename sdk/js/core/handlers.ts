// Joins a plugin's plain functions to the interfaces that its component exports.

import { interfaces } from "../bindings/schema.ts";
import { ANSWERS, type Modules } from "./answers.ts";
import { HostError } from "./errors.ts";
import { lifter } from "./lift.ts";
import { pluginConsole, show } from "./log.ts";
import { runJobs, takeOverFromEngine } from "./promise.ts";
import { camelCase, type Signature } from "./schema.ts";
import { markStarted } from "./startup.ts";
import { takeCallback } from "./timers.ts";
import { wake } from "./waiting.ts";

type Handler = (...args: unknown[]) => unknown;

/** Somebody would wait for ever if one of these were missing. */
const REQUIRED = ["judge", "onRun"];

function handlersOf(exported: string): Signature[] {
  return interfaces.find(({ name }) => name === exported)?.functions ?? [];
}

function namesOf(exported: string): string[] {
  return handlersOf(exported).flatMap(({ name }) => (name === "on-ready" ? [] : camelCase(name)));
}

export class Plugin {
  private readonly own: Record<string, Handler | undefined>;
  private readonly modules: Modules;

  constructor(own: object, modules: object) {
    [this.own, this.modules] = [own as Plugin["own"], modules as Modules];
  }

  /** Fails the build over a handler that would never be called. `withheld` gives the capability that each one lacks. */
  check(exported: string[], withheld: Record<string, string>): void {
    const offered = exported.flatMap(namesOf);
    for (const name of Object.keys(this.own).filter((name) => !offered.includes(name))) {
      const lacking = Object.keys(withheld).find((exported) => namesOf(exported).includes(name));
      if (lacking) throw new Error(`${name} needs [capabilities.${withheld[lacking]}] in plugin.toml`);
      if (/^on[A-Z_]/.test(name)) throw new Error(`${name} is not a handler; this plugin can have ${offered.join(", ")}`);
    }
    for (const name of REQUIRED.filter((name) => offered.includes(name) && !this.own[name])) {
      throw new Error(`with the capabilities in plugin.toml, the plugin must export the function ${name}`);
    }
  }

  /** The functions of one exported interface. */
  exported(name: string): Record<string, Handler> {
    const entries = handlersOf(name).map(({ name: function_, params, result }) => {
      const [name, lifts] = [camelCase(function_), params.map((param) => lifter(param.type))];
      const handle = (...args: unknown[]) => {
        this.handle(name, args, () => args.map((arg, index) => lifts[index](arg)));
        runJobs((error) => pluginConsole.error("nothing caught this:", error));
        // A judgement goes through `policy.decide`, whether or not it had to be waited for.
        return result.kind === "option" ? null : undefined;
      };
      return [name, handle];
    });
    return Object.fromEntries(entries);
  }

  private handle(name: string, [subject]: unknown[], lifted: () => unknown[]): void {
    if (name === "onReady") return wake(subject as bigint);
    if (name === "start") {
      takeOverFromEngine();
      markStarted();
    }
    const callback = name === "onTimer" ? takeCallback(subject as bigint) : undefined;
    const fail = (thrown: unknown) => this.fail(callback ? "a timer" : name, subject, thrown);
    try {
      const result = callback ? callback() : (this.own[name] ?? (() => missing(name)))(...lifted());
      if (result instanceof Promise) result.then((result) => this.answer(name, subject, result, true)).catch(fail);
      else this.answer(name, subject, result, false);
    } catch (thrown) {
      if (name !== "start" || thrown instanceof HostError) return fail(thrown);
      // The host gives this line as the reason for stopping the plugin.
      pluginConsole.error("panicked in start:", thrown);
      throw thrown;
    }
  }

  private answer(name: string, subject: unknown, result: unknown, wasAsync: boolean): void {
    unlessGone(() => ANSWERS[name]?.give(this.modules, subject as never, result as never, wasAsync));
  }

  private fail(name: string, subject: unknown, thrown: unknown): void {
    pluginConsole.error(`${name}:`, thrown);
    const error = thrown instanceof Error ? thrown : new Error(show(thrown));
    unlessGone(() => ANSWERS[name]?.fail(this.modules, subject as never, error));
  }
}

/** Whoever waits for a handler that the plugin lacks is told so. */
function missing(name: string): void {
  if (ANSWERS[name]) throw new Error(`the plugin has no ${name}`);
}

/** Whoever waited may have gone, or the handler may have answered them itself. */
function unlessGone(answer: () => void): void {
  try {
    answer();
  } catch (error) {
    if (!(error instanceof HostError && error.kind === "not-found")) throw error;
  }
}
