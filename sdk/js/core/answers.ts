// Some handlers have somebody waiting for them. This says how each is told of a handler's result, or of its failure.

import type * as assistant from "../bindings/assistant.ts";
import type { Invocation } from "../bindings/command-handler.ts";
import type * as commands from "../bindings/commands.ts";
import type * as policy from "../bindings/policy.ts";
import type * as services from "../bindings/services.ts";
import type * as ui from "../bindings/ui.ts";
import { HostError } from "./errors.ts";
import { show } from "./log.ts";

/** A handler is exported only with its capability, so the interface that answers it is there. */
export interface Modules {
  assistant: typeof assistant;
  commands: typeof commands;
  policy: typeof policy;
  services: typeof services;
  ui: typeof ui;
}

/** `subject` is the handler's first argument, which says who is waiting. */
export interface Answer {
  give(modules: Modules, subject: never, result: never, wasAsync: boolean): void;
  fail(modules: Modules, subject: never, error: Error): void;
}

const STATUSES: Partial<Record<HostError["kind"], number>> = { denied: 3, "timed-out": 124 };

export const ANSWERS: Record<string, Answer | undefined> = {
  onRun: {
    give({ commands }, { run }: Invocation, status: number | undefined, wasAsync) {
      if (wasAsync || typeof status === "number") commands.exit(run, status ?? 0);
    },
    fail({ commands }, { run }: Invocation, error) {
      commands.writeStderr(run, `error: ${error.message}\n`);
      commands.exit(run, (error instanceof HostError && STATUSES[error.kind]) || 1);
    },
  },
  judge: {
    give: ({ policy }, id: bigint, judgement?: policy.Judgement) => judgement && policy.decide(id, judgement),
    fail: ({ policy }, id: bigint, error) => policy.decide(id, { verdict: "ask", reason: `its judge failed: ${show(error)}` }),
  },
  onCall: {
    give: ({ services }, id: bigint, reply: unknown) => services.reply(id, reply),
    fail: ({ services }, id: bigint, error) => services.reply(id, error),
  },
  onAsk: {
    give: ({ assistant }, id: bigint, whole: unknown) => typeof whole === "string" && assistant.finish(id, whole),
    fail: ({ assistant }, id: bigint, error) => assistant.finish(id, error),
  },
  onDirectKey: {
    give: ({ ui }, press: bigint, passOn: unknown) => ui.settleKey(press, passOn === true),
    fail: ({ ui }, press: bigint) => ui.settleKey(press, true),
  },
};
