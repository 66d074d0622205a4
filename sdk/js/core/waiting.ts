// Tickets as promises, and streams as async iterators.

import { consent, withdraw } from "../bindings/runtime.ts";
import type { Error as Payload } from "../bindings/types.ts";
import { HostError } from "./errors.ts";

/** A ticket or a stream as the engine gives it. */
export interface Handle extends Disposable {
  id(): bigint;
  take(): { tag: "ok"; val?: unknown } | { tag: "err"; val: Payload } | null;
}

type Lift<T> = (value: unknown) => T;

/** The outcome of a call that takes time. The call is made whether or not this is awaited. */
export interface Ticket<T> extends Promise<T> {
  /** Takes the request back if it is not settled, and rejects with the cause `withdrawn`. */
  withdraw(): void;
}

/** What to do when each has something to take. This also keeps the handles from being dropped. */
const waiting = new Map<bigint, () => void>();

export function wake(id: bigint): void {
  waiting.get(id)?.();
}

export function ticket<T>(handle: Handle, lift: Lift<T>): Ticket<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const id = handle.id();
  const release = () => {
    waiting.delete(id);
    handle[Symbol.dispose]();
  };
  waiting.set(id, () => {
    const taken = handle.take();
    if (!taken) return;
    release();
    if (taken.tag === "err") reject(new HostError(taken.val));
    else resolve(Promise.try(lift, taken.val));
  });
  return Object.assign(promise, {
    withdraw() {
      if (!waiting.has(id)) return;
      withdraw(id);
      release();
      // The plugin knows already, so this is not reported as an error that nothing caught.
      promise.catch(() => {});
      reject(new HostError({ tag: "denied", val: { cause: "withdrawn", message: "the plugin took it back" } }));
    },
  });
}

/** For a call that failed at once, so that its caller has one place to look for errors. */
export function failedTicket(error: unknown): Ticket<never> {
  return Object.assign(Promise.reject(error), { withdraw() {} });
}

/** For a call whose grant is `ask`, which is made again once the person has said yes. */
export function afterConsent<T>(pending: Parameters<typeof consent>[0], again: () => Ticket<T>): Ticket<T> {
  let current: Ticket<unknown> = consent(pending);
  const outcome = current.then(() => (current = again()));
  return Object.assign(outcome, {
    withdraw() {
      outcome.catch(() => {});
      current.withdraw();
    },
  });
}

/** Something that the host holds for the plugin. */
export class Resource {
  /** The engine's own object, which only the SDK uses. */
  readonly handle: object;

  constructor(handle: object) {
    this.handle = handle;
  }
}

/** Read it with `for await`. Leaving the loop ends the stream, as `close` does. */
export class Stream<T> extends Resource implements AsyncIterableIterator<T, undefined>, Disposable {
  private readonly id: bigint;
  private readonly lift: Lift<T>;
  private readonly readers: PromiseWithResolvers<IteratorResult<T, undefined>>[] = [];
  private isOpen = true;

  constructor(handle: Handle, lift: Lift<T>) {
    super(handle);
    [this.id, this.lift] = [handle.id(), lift];
  }

  next(): Promise<IteratorResult<T, undefined>> {
    const reader = Promise.withResolvers<IteratorResult<T, undefined>>();
    this.readers.push(reader);
    this.serve();
    return reader.promise;
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    this.close();
    return { done: true, value: undefined };
  }

  close(): void {
    if (this.isOpen) (this.handle as Handle)[Symbol.dispose]();
    this.isOpen = false;
    waiting.delete(this.id);
    this.readers.splice(0).forEach((reader) => reader.resolve({ done: true, value: undefined }));
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  private serve(): void {
    waiting.delete(this.id);
    while (this.isOpen && this.readers.length > 0) {
      const taken = (this.handle as Handle).take();
      if (!taken) return void waiting.set(this.id, () => this.serve());
      if (taken.tag === "err") this.readers.shift()?.reject(new HostError(taken.val));
      if (taken.tag === "err" || taken.val === null) return this.close();
      this.readers.shift()?.resolve({ done: false, value: this.lift(taken.val) });
    }
    if (!this.isOpen) this.close();
  }
}
