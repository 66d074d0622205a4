// A `Promise` whose queue of jobs this SDK can run.
//
// The engine runs its own queue only for the component model's async exports, which the host does not use. So the
// bundler rewrites `async` functions as generators, which use the global `Promise`, and this takes that one's place.

type Job = () => void;
type Settle = (value: unknown) => void;

const engine = { Promise, queueMicrotask };

let jobs: Job[] = [];
let unhandled = new Set<QueuedPromise>();

export function enqueue(job: Job): void {
  jobs.push(job);
  if (jobs.length === 1) wake();
}

// The engine does run its queue for an `await` at the top level of a module, which happens at build time.
let wake = () => engine.queueMicrotask(() => runJobs(rethrow));

function rethrow(error: unknown): never {
  throw error;
}

/** From now on, jobs run only when `runJobs` is called. */
export function takeOverFromEngine(): void {
  wake = () => {};
}

/** Runs jobs until none is left, and reports each error that nothing caught. */
export function runJobs(report: (error: unknown) => void): void {
  while (jobs.length > 0) {
    const due = jobs;
    jobs = [];
    for (const job of due) {
      try {
        job();
      } catch (error) {
        report(error);
      }
    }
  }
  const rejected = unhandled;
  unhandled = new Set();
  rejected.forEach((promise) => report(promise.value));
}

class QueuedPromise {
  value: unknown;
  private state: "pending" | "fulfilled" | "rejected" = "pending";
  private reactions: Job[] = [];

  constructor(executor: (resolve: Settle, reject: Settle) => void) {
    if (typeof executor !== "function") throw new TypeError("a Promise is made from a function");
    this.follow(executor);
  }

  then(onFulfilled?: unknown, onRejected?: unknown): QueuedPromise {
    unhandled.delete(this);
    return new QueuedPromise((resolve, reject) => {
      const react = () => {
        const [handler, passOn] = this.state === "fulfilled" ? [onFulfilled, resolve] : [onRejected, reject];
        if (typeof handler !== "function") return passOn(this.value);
        try {
          resolve(handler(this.value));
        } catch (error) {
          reject(error);
        }
      };
      if (this.state === "pending") this.reactions.push(react);
      else enqueue(react);
    });
  }

  static resolve(value: unknown): QueuedPromise {
    return value instanceof QueuedPromise && value.constructor === this ? value : new this((resolve) => resolve(value));
  }

  /** Takes the first thing that `source` says, and ignores the rest. */
  private follow(source: (resolve: Settle, reject: Settle) => void): void {
    let hasSpoken = false;
    const once = (settle: Settle) => (value: unknown) => {
      if (hasSpoken) return;
      hasSpoken = true;
      settle(value);
    };
    const resolve = once((value) => this.adopt(value));
    const reject = once((reason) => this.settle("rejected", reason));
    try {
      source(resolve, reject);
    } catch (error) {
      reject(error);
    }
  }

  private adopt(value: unknown): void {
    if (value === this) return this.settle("rejected", new TypeError("a promise cannot wait for itself"));
    let then: unknown;
    try {
      if (Object(value) === value) then = (value as PromiseLike<unknown>).then;
    } catch (error) {
      return this.settle("rejected", error);
    }
    if (typeof then !== "function") return this.settle("fulfilled", value);
    enqueue(() => this.follow((resolve, reject) => then.call(value, resolve, reject)));
  }

  private settle(state: "fulfilled" | "rejected", value: unknown): void {
    [this.state, this.value] = [state, value];
    if (state === "rejected" && this.reactions.length === 0) unhandled.add(this);
    this.reactions.splice(0).forEach((react) => enqueue(react));
  }
}

/** The standard defines these in terms of the constructor and `then`, so the engine's own will do. */
function borrow(from: object, to: object, keys: PropertyKey[]): void {
  for (const key of keys) Object.defineProperty(to, key, Object.getOwnPropertyDescriptor(from, key) ?? {});
}

borrow(engine.Promise, QueuedPromise, ["name", "reject", "all", "allSettled", "any", "race", "try", "withResolvers", Symbol.species]);
borrow(engine.Promise.prototype, QueuedPromise.prototype, ["catch", "finally", Symbol.toStringTag]);
Object.assign(globalThis, { Promise: QueuedPromise, queueMicrotask: enqueue });

// The engine's would wait on the engine's queue.
Object.assign(Array, {
  async fromAsync(items: AsyncIterable<unknown> | ArrayLike<unknown>, map = (item: unknown, _index: number) => item) {
    const all: unknown[] = [];
    const source = Symbol.asyncIterator in Object(items) ? items : Array.from(items as ArrayLike<unknown>);
    for await (const item of source as AsyncIterable<unknown>) all.push(await map(item, all.length));
    return all;
  },
});
