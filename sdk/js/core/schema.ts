// The form in which `bindings/schema.ts` describes the contract. Names are as the WIT spells them.

export interface Interface {
  name: string;
  definitions: Definition[];
  functions: Signature[];
}

export type Definition = { name: string } & (
  | { kind: "alias"; of: Type }
  | { kind: "record" | "variant" | "enum" | "flags"; of: Member[] }
  | { kind: "resource"; of: { methods: Signature[]; item: Type | null } }
);

export interface Signature {
  name: string;
  params: Member[];
  result: Type;
}

export interface Member {
  name: string;
  type: Type;
  default?: unknown;
}

export type Type =
  | { kind: "unit" | "bool" | "char" | "string" | "json" | "bytes" | "pairs" }
  | { kind: "integer"; of: { bits: number; signed: boolean } }
  | { kind: "list" | "option" | "outcome" | "ticket" | "stream"; of: Type }
  | { kind: "tuple"; of: Type[] }
  | { kind: "named"; of: { interface: string; name: string } };

export function camelCase(name: string): string {
  return name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}
