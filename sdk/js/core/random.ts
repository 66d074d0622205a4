// Randomness from the host. The engine's generator is seeded at build time, so every instance would repeat one sequence.

import { getRandomBytes } from "wasi:random/random@0.2.12";
import { hasStarted } from "./startup.ts";

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  if (!hasStarted()) throw new Error("random bytes that are made at build time would be in every copy of the plugin");
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(getRandomBytes(BigInt(array.byteLength)));
  return array;
}

function randomUUID(): string {
  const bytes = getRandomValues(new Uint8Array(16));
  // These bits say that it is of version 4.
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export const pluginCrypto = { getRandomValues, randomUUID };

const atBuildTime = Math.random;
const pool = new Uint32Array(256);
let left = 0;

export function random(): number {
  if (!hasStarted()) return atBuildTime();
  if (left === 0) left = getRandomValues(pool).length;
  left -= 2;
  return ((pool[left] >>> 11) * 2 ** 32 + pool[left + 1]) / 2 ** 53;
}
