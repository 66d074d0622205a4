import { type Request, type Response, send } from "./bindings/http.ts";
import { concat, decode } from "./core/text.ts";
import type { Stream } from "./core/waiting.ts";

export * from "./bindings/http.ts";

export interface FetchOptions extends Partial<Omit<Request, "url">> {
  /** A body to send as JSON, with its content type. The method is then `POST` by default. */
  json?: unknown;
  /** Aborting it ends the exchange. */
  signal?: { throwIfAborted(): void; addEventListener(type: "abort", listener: () => void): void } | null;
}

/** The part of the web's `Response` that a plugin has. Its body can be read once. */
export class Fetched {
  readonly status: number;
  readonly ok: boolean;
  readonly headers: Iterable<[string, string]> & { get(name: string): string | null; has(name: string): boolean };
  /** For reading it piece by piece, with `for await`. */
  readonly body: Stream<Uint8Array>;
  private readonly signal: FetchOptions["signal"];
  private isRead = false;

  constructor({ status, headers, body }: Response, signal: FetchOptions["signal"]) {
    const values = (name: string) => headers.filter(([key]) => key === name.toLowerCase()).map(([, value]) => value);
    const has = (name: string) => values(name).length > 0;
    this.headers = Object.assign(headers, { has, get: (name: string) => (has(name) ? values(name).join(", ") : null) });
    [this.status, this.ok, this.body, this.signal] = [status, status >= 200 && status < 300, body, signal];
    signal?.addEventListener("abort", () => body.close());
  }

  async bytes(): Promise<Uint8Array> {
    if (this.isRead) throw new TypeError("the response's body has been read already");
    this.isRead = true;
    const pieces = await Array.fromAsync(this.body);
    this.signal?.throwIfAborted();
    return concat(pieces);
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  /** Bytes that are not UTF-8 become U+FFFD, and a byte-order mark is dropped. */
  async text(): Promise<string> {
    return decode(await this.bytes()).replace(/^\ufeff/, "");
  }

  async json<T = unknown>(): Promise<T> {
    return JSON.parse(await this.text());
  }
}

/** Like the web's `fetch`, and also the global of that name. Redirects are not followed. */
export async function fetch(url: string | { href: string }, options: FetchOptions = {}): Promise<Fetched> {
  const { json, signal, timeoutMilliseconds, headers: given = [] } = options;
  const { method = json === undefined ? "GET" : "POST", body = JSON.stringify(json) } = options;
  const headers = Symbol.iterator in given ? [...given] : Object.entries(given);
  if (json !== undefined && !headers.some(([name]) => name.toLowerCase() === "content-type")) {
    headers.push(["content-type", "application/json"]);
  }
  signal?.throwIfAborted();
  const response = send({ method: method.toUpperCase(), url: String(url), headers, body, timeoutMilliseconds });
  signal?.addEventListener("abort", () => response.withdraw());
  return new Fetched(await response.finally(() => signal?.throwIfAborted()), signal);
}

Object.assign(globalThis, { fetch });
