import { readStdin, type RunId } from "./bindings/commands.ts";
import { concat, decode } from "./core/text.ts";

export * from "./bindings/commands.ts";

/** All of the caller's standard input, as text. */
export async function stdinText(run: RunId): Promise<string> {
  return decode(concat(await Array.fromAsync(readStdin(run))));
}
