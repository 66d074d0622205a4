import { config, consent } from "./bindings/runtime.ts";
import { HostError } from "./core/errors.ts";
import { timers } from "./core/timers.ts";

export * from "./bindings/runtime.ts";

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => timers.setTimeout(() => resolve(), milliseconds));
}

/** The plugin's table of the person's config file, over these defaults. */
export function settings<T extends object>(defaults: T): T {
  return { ...defaults, ...JSON.parse(config()) };
}

/** Makes a call whose grant may be `ask`. If the person is being asked, it waits for their yes and calls again. */
export async function withConsent<T>(call: () => T | Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    if (!(error instanceof HostError && error.payload.tag === "pending")) throw error;
    await consent(error.payload.val);
    return call();
  }
}
