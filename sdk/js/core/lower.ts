// Checks what a plugin hands to the host, and fills in its defaults. The engine would trap on a value of the wrong type.

import { classOf, definitionOf } from "./contract.ts";
import { payloadOf } from "./errors.ts";
import { camelCase, type Member, type Type } from "./schema.ts";
import { encode } from "./text.ts";
import { Resource } from "./waiting.ts";

const TEXT: Type = { kind: "string" };
const PAIRS: Type = { kind: "list", of: { kind: "tuple", of: [TEXT, TEXT] } };

/** `place` names the value in an error. */
export function lower(type: Type, value: unknown, place: string): unknown {
  switch (type.kind) {
    case "bool":
      return typeof value === "boolean" ? value : refuse(place, "true or false", value);
    case "integer":
      return integer(type.of.bits, type.of.signed, value, place);
    case "char":
      return typeof value === "string" && [...value].length === 1 ? value : refuse(place, "one character", value);
    case "string":
      return typeof value === "string" ? value.toWellFormed() : refuse(place, "a string", value);
    case "json":
      return JSON.stringify(value) ?? "null";
    case "bytes":
      return bytes(value, place);
    case "pairs": {
      if (Object(value) !== value) refuse(place, "an object or a list of pairs", value);
      const pairs = value as Iterable<unknown>;
      return lower(PAIRS, Symbol.iterator in pairs ? [...pairs] : Object.entries(pairs), place);
    }
    case "list":
      if (isPart(type.of) && !Array.isArray(value)) return value ? [lower(type.of, value, place)] : [];
      if (!Array.isArray(value)) refuse(place, "a list", value);
      return Array.from(value, (item, index) => lower(type.of, item, `${place}[${index}]`));
    case "option":
      return value === null || value === undefined ? null : lower(type.of, value, place);
    case "tuple":
      if (!Array.isArray(value) || value.length > type.of.length) refuse(place, `a list of ${type.of.length}`, value);
      return type.of.map((of, index) => lower(of, value[index], `${place}[${index}]`));
    case "outcome":
      return value instanceof Error ? { tag: "err", val: payloadOf(value) } : { tag: "ok", val: lower(type.of, value, place) };
    case "named":
      return named(`${type.of.interface}.${type.of.name}`, isPart(type) && typeof value === "string" ? { text: value } : value, place);
    default:
      return undefined;
  }
}

export function lowerMember(member: Member, value: unknown, place: string): unknown {
  return lower(member.type, value ?? member.default ?? value, place);
}

function isPart(type: Type): boolean {
  return type.kind === "named" && type.of.interface === "types" && type.of.name === "part";
}

function integer(bits: number, signed: boolean, value: unknown, place: string): number | bigint {
  const [least, limit] = signed ? [-(2 ** (bits - 1)), 2 ** (bits - 1)] : [0, 2 ** bits];
  const whole = typeof value === "bigint" || Number.isInteger(value) ? (value as number | bigint) : NaN;
  if (whole >= least && whole < limit) return bits === 64 ? BigInt(whole) : Number(whole);
  return refuse(place, `a whole number from ${BigInt(least)} to ${BigInt(limit) - BigInt(1)}`, value);
}

function bytes(value: unknown, place: string): Uint8Array {
  if (typeof value === "string") return encode(value);
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return Array.isArray(value) ? Uint8Array.from(value) : refuse(place, "a string or a Uint8Array", value);
}

function named(path: string, value: unknown, place: string): unknown {
  const definition = definitionOf(path);
  if (definition.kind === "alias") return lower(definition.of, value, place);
  if (definition.kind === "resource") {
    const isRight = value instanceof Resource && value.constructor === classOf(path);
    return isRight ? value.handle : refuse(place, `a ${definition.name} that the host gave`, value);
  }
  if (definition.kind === "record" || definition.kind === "flags") return record(definition.of, value, place);
  const { tag, val } = typeof value === "string" ? { tag: value, val: undefined } : Object(value);
  const found = definition.of.find((member) => member.name === tag);
  if (!found) refuse(place, `one of ${definition.of.map((member) => member.name).join(", ")}`, tag ?? value);
  return definition.kind === "enum" ? tag : { tag, val: lower(found.type, val, `${place}.val`) };
}

function record(fields: Member[], value: unknown, place: string): object {
  if (Object(value) !== value || Array.isArray(value)) refuse(place, "an object", value);
  const given = value as Record<string, unknown>;
  const names = fields.map((field) => camelCase(field.name));
  // With defaults, a misspelt field would otherwise be dropped in silence.
  const unknown = Object.keys(given).find((key) => !names.includes(key));
  if (unknown) throw new TypeError(`${place} has no field ${unknown}; its fields are ${names.join(", ")}`);
  const entry = (field: Member, name: string) => {
    return [name, field.type.kind === "unit" ? Boolean(given[name]) : lowerMember(field, given[name], `${place}.${name}`)];
  };
  return Object.fromEntries(fields.map((field, index) => entry(field, names[index])));
}

function refuse(place: string, wanted: string, value: unknown): never {
  const shown = Object(value) === value ? typeof value : typeof value === "string" ? `"${value.slice(0, 40)}"` : String(value);
  throw new TypeError(`${place} must be ${wanted}, but is ${shown}`);
}
