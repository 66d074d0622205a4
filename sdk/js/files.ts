import { read } from "./bindings/files.ts";
import { concat, decode } from "./core/text.ts";

export * from "./bindings/files.ts";

/** The most that one `read` gives. */
const PIECE_BYTES = 512 << 10;

export function readBytes(path: string): Uint8Array {
  const pieces: Uint8Array[] = [];
  do pieces.push(read(path, pieces.length * PIECE_BYTES, PIECE_BYTES));
  while (pieces.at(-1)?.length === PIECE_BYTES);
  return concat(pieces);
}

export function readText(path: string): string {
  return decode(readBytes(path));
}
