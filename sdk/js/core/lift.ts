// Turns what the host gives into what a plugin sees. Most values are left as they are.

import { classOf, definitionOf } from "./contract.ts";
import { camelCase, type Type } from "./schema.ts";
import { type Handle, Stream, ticket } from "./waiting.ts";

type Lift = (value: unknown) => unknown;

const same: Lift = (value) => value;

export function lifter(type: Type): Lift {
  switch (type.kind) {
    case "unit":
      return () => undefined;
    case "json":
      return (text) => JSON.parse(text as string);
    case "list": {
      const item = lifter(type.of);
      return item === same ? same : (list) => (list as unknown[]).map(item);
    }
    case "option": {
      const some = lifter(type.of);
      return some === same ? same : (value) => (value === null ? null : some(value));
    }
    case "ticket": {
      const outcome = lifter(type.of);
      return (handle) => ticket(handle as Handle, outcome);
    }
    case "stream": {
      const item = lifter(type.of);
      return (handle) => new Stream(handle as Handle, item);
    }
    case "named":
      return namedLifter(`${type.of.interface}.${type.of.name}`);
    default:
      return same;
  }
}

function namedLifter(path: string): Lift {
  const definition = definitionOf(path);
  if (definition.kind === "resource") {
    const item = definition.of.item ? lifter(definition.of.item) : same;
    return (handle) => new (classOf(path))(handle as Handle, item as (value: unknown) => never);
  }
  if (definition.kind !== "record") return same;
  const fields = definition.of.map(({ name, type }) => [camelCase(name), lifter(type)] as const);
  const changing = fields.filter(([, lift]) => lift !== same);
  if (changing.length === 0) return same;
  return (value) => {
    const record = value as Record<string, unknown>;
    for (const [name, lift] of changing) record[name] = lift(record[name]);
    return record;
  };
}
