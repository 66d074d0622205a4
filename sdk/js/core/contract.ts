// Looks up the contract's types and functions, by paths such as `status.report` and `types.caller.name`.

import { interfaces } from "../bindings/schema.ts";
import type { Definition, Signature } from "./schema.ts";
import type { Handle, Resource } from "./waiting.ts";

type Class = new (handle: Handle, lift: (value: unknown) => never) => Resource;

const classes = new Map<string, Class>();
const definitions = new Map<string, Definition>();
export const signatures = new Map<string, Signature>();

for (const { name, definitions: defined, functions } of interfaces) {
  for (const signature of functions) signatures.set(`${name}.${signature.name}`, signature);
  for (const definition of defined) {
    definitions.set(`${name}.${definition.name}`, definition);
    for (const method of definition.kind === "resource" ? definition.of.methods : []) {
      signatures.set(`${name}.${definition.name}.${method.name}`, method);
    }
  }
}

export function definitionOf(path: string): Definition {
  return definitions.get(path) as Definition;
}

/** Names the class of a resource. */
export function register(path: string, made: Class): void {
  classes.set(path, made);
}

export function classOf(path: string): Class {
  return classes.get(path) as Class;
}
