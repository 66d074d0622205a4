import { spawn } from "node:child_process";
import { existsSync } from "node:fs";

// Resolves to what the hook printed. Rejects if it refused, failed or was aborted.
export function hook(moment, payload, signal) {
  const { LOCKPANE_BIN, LOCKPANE_PANE } = process.env;
  const program = LOCKPANE_BIN && existsSync(LOCKPANE_BIN) ? LOCKPANE_BIN : "lockpane";
  const seconds = ["tool", "permission"].includes(moment) ? "{seconds}" : "10";
  return new Promise((resolve, reject) => {
    const child = spawn(program, ["hook", "--timeout", seconds, "{agent}", moment], { signal });
    let [out, err] = ["", ""];
    child.stdout?.setEncoding("utf8").on("data", (text) => (out += text));
    child.stderr?.setEncoding("utf8").on("data", (text) => (err += text));
    child.on("error", (error) => {
      if ("code" in error && error.code === "ENOENT" && !LOCKPANE_PANE) resolve("");
      else reject(new Error(`lockpane could not judge this, so it was not run: ${error.message}`));
    });
    child.on("close", (status) => {
      if (status === 0) resolve(out);
      else reject(new Error(err.trim() || "lockpane could not judge this, so it was not run"));
    });
    // Outside a session the hook exits without reading.
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}
