export * from "./bindings/types.ts";
export { HostError } from "./core/errors.ts";
export type { Stream, Ticket } from "./core/waiting.ts";
