import { type Caller, type Program, start } from "./bindings/process.ts";
import { HostError } from "./core/errors.ts";
import { concat, decode } from "./core/text.ts";

export * from "./bindings/process.ts";

export interface OutputOptions extends Pick<Program, "cwd" | "env"> {
  /** All of its standard input. By default it gets none. */
  stdin?: Uint8Array | string;
  forCaller?: Caller;
}

export interface Output {
  /** Its exit status, or 128 plus the signal. */
  status: number;
  /** Bytes that are not UTF-8 become U+FFFD. */
  stdout: string;
  stderr: string;
  stdoutBytes: Uint8Array;
}

/** The host takes at most 1 MiB in one call. */
const PIECE_LENGTH = 512 << 10;

/** Runs a program to its end. A status other than 0 is not an error. */
export async function output(command: readonly string[], options: OutputOptions = {}): Promise<Output> {
  const { stdin = "", forCaller, ...program } = options;
  const input = typeof stdin === "string" ? new TextEncoder().encode(stdin) : stdin;
  using child = start({ command, ...program }, forCaller);
  try {
    for (let at = 0; at < input.length; at += PIECE_LENGTH) child.write(input.subarray(at, at + PIECE_LENGTH));
    child.closeStdin();
  } catch (error) {
    // The program has ended or been refused already, and its news says which.
    if (!(error instanceof HostError && error.kind === "not-found")) throw error;
  }
  const pieces = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
  let status = 0;
  for await (const news of child) {
    if (news.tag === "exited") status = news.val;
    else if (news.tag !== "started") pieces[news.tag].push(news.val);
  }
  const stdoutBytes = concat(pieces.stdout);
  return { status, stdout: decode(stdoutBytes), stderr: decode(concat(pieces.stderr)), stdoutBytes };
}
