// Adds the globals that the engine lacks. It is loaded before the plugin and its libraries.

import "./promise.ts";
import { HostError } from "./errors.ts";
import { pluginConsole } from "./log.ts";
import { pluginCrypto, random } from "./random.ts";
import { Decoder, Encoder } from "./text.ts";
import { timers } from "./timers.ts";

/** `http.ts` replaces this, in a plugin that has the capability. */
async function fetch(): Promise<never> {
  const message = "fetch takes the `http` capability, which plugin.toml does not ask for";
  throw new HostError({ tag: "denied", val: { cause: "not-granted", message } });
}

Object.assign(globalThis, timers, {
  console: pluginConsole,
  crypto: pluginCrypto,
  fetch,
  self: globalThis,
  TextDecoder: Decoder,
  TextEncoder: Encoder,
});
Object.assign(Math, { random });
