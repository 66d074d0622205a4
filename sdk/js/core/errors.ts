// The host's refusals and failures, as exceptions.

import type { Cause, Error as Payload } from "../bindings/types.ts";

/** Why a call did nothing. Decide by `kind` and `cause`: the message may be reworded in any release. */
export class HostError extends Error {
  override readonly name = "HostError";
  readonly kind: Payload["tag"];
  /** Who or what said no, if `kind` is `denied`. */
  override readonly cause: Cause | undefined;
  /** The WIT's own form of it. */
  readonly payload: Payload;

  constructor(payload: Payload) {
    super(messageOf(payload));
    [this.kind, this.payload] = [payload.tag, payload];
    this.cause = payload.tag === "denied" ? payload.val.cause : undefined;
  }
}

function messageOf(payload: Payload): string {
  if (payload.tag === "pending") return "the person is being asked; wait for them with runtime.withConsent";
  return payload.tag === "denied" ? payload.val.message : payload.val;
}

/** How to tell another plugin of something that was thrown. */
export function payloadOf(thrown: unknown): Payload {
  if (thrown instanceof HostError && thrown.kind !== "pending") return thrown.payload;
  return { tag: "failed", val: thrown instanceof Error ? thrown.message : String(thrown) };
}
