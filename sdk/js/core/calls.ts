// Makes a call of the host. Every generated function and method comes here.

import { signatures } from "./contract.ts";
import { HostError } from "./errors.ts";
import { lifter } from "./lift.ts";
import { lowerMember } from "./lower.ts";
import { camelCase, type Signature } from "./schema.ts";
import { hasStarted } from "./startup.ts";
import { afterConsent, failedTicket, type Ticket } from "./waiting.ts";

export { register } from "./contract.ts";
export { Resource, Stream, type Ticket } from "./waiting.ts";

type Call = (target: object, args: unknown[]) => unknown;

const calls = new Map<string, Call>();

/** `target` is the engine's module or resource that has the function. */
export function call<T>(target: object, path: string, args: unknown[]): T {
  if (!hasStarted()) throw new Error(`${camelCase(path)} was called at build time, when there is no host; call it in start`);
  if (!calls.has(path)) calls.set(path, prepare(path));
  return calls.get(path)?.(target, args) as T;
}

function prepare(path: string): Call {
  const { name, params, result } = signatures.get(path) as Signature;
  const [key, lift] = [camelCase(name), lifter(result)];
  const places = params.map((param) => camelCase(`${path}: ${param.name}`));
  return (target, args) => {
    try {
      const lowered = params.map((param, index) => lowerMember(param, args[index], places[index]));
      return lift(Reflect.apply(Reflect.get(target, key), target, lowered));
    } catch (thrown) {
      const error = Object(thrown).payload ? new HostError(Object(thrown).payload) : thrown;
      if (result.kind !== "ticket") throw error;
      const payload = error instanceof HostError ? error.payload : undefined;
      const again = () => call<Ticket<unknown>>(target, path, args);
      return payload?.tag === "pending" ? afterConsent(payload.val, again) : failedTicket(error);
    }
  };
}
