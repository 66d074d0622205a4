// The globals that a plugin has beside the language's own. There is neither Node.js nor a browser.

/** The engine's raw bindings, which only the SDK imports. */
declare module "lockpane:host/*";
declare module "wasi:*";

declare const console: typeof import("./core/log.ts").pluginConsole;
declare const crypto: typeof import("./core/random.ts").pluginCrypto;
declare const fetch: typeof import("./http.ts").fetch;
declare const TextDecoder: typeof import("./core/text.ts").Decoder;
declare const TextEncoder: typeof import("./core/text.ts").Encoder;

declare function setTimeout<A extends unknown[]>(callback: (...args: A) => unknown, milliseconds?: number, ...args: A): number;
declare function setInterval<A extends unknown[]>(callback: (...args: A) => unknown, milliseconds?: number, ...args: A): number;
declare function clearTimeout(id: number | undefined): void;
declare function clearInterval(id: number | undefined): void;
declare function queueMicrotask(job: () => void): void;
declare function atob(base64: string): string;
declare function btoa(binary: string): string;
declare const performance: { now(): number };
