import { get, set } from "./bindings/store.ts";
import { decode } from "./core/text.ts";

export * from "./bindings/store.ts";

export function getJson<T>(key: string, fallback: T): T {
  const bytes = get(key);
  return bytes ? JSON.parse(decode(bytes)) : fallback;
}

export function setJson(key: string, value: unknown): void {
  set(key, JSON.stringify(value) ?? "null");
}
