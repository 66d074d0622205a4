// How jco's bundler joins a plugin, its libraries and this SDK into one script. It runs in Node.js, at build time.

import { realpathSync } from "node:fs";
import { createRequire, isBuiltin, SourceMap } from "node:module";
import { join, relative, resolve } from "node:path";

/** The globals that `core/globals.ts` or the engine has. jco's own would import things that the host lacks. */
const OWN_GLOBALS = /^(console|fetch|queueMicrotask|(set|clear)(Timeout|Interval|Immediate)|Text(En|De)coder|\w*Error|DOMException)$/;

/** The modules of Node.js that jco provides with no help from a host. */
const PORTABLE = /^(assert|buffer|crypto|events|punycode|querystring|stream|string_decoder|url|util|zlib)(\/|$)/;

/**
 * @param {{ sdk: string, version: string, imports: string[] }} plugin
 * `sdk` is this folder, and `imports` are the interfaces that the manifest allows.
 */
export function configure({ sdk, version, imports }) {
  return {
    plugins: [contract(resolve(sdk), version, imports), withoutNode(), originalLines(resolve(sdk))],
    // A package's build for browsers is the one that does without Node.js.
    resolve: { mainFields: ["browser", "module", "main"], aliasFields: [["browser"]], conditionNames: ["browser", "default"] },
    // The last edition without `async`, which must be rewritten: see `core/promise.ts`.
    transform: { target: "es2016" },
    tsconfig: false,
    output: { sourcemap: "hidden", comments: false },
    onLog(level, log, report) {
      if (log.code === "UNRESOLVED_IMPORT") throw new Error(`cannot find ${log.exporter}, which ${log.id} imports; run \`npm install\``);
      // The engine has all that cannot be rewritten for that edition, and a file without a map only loses its lines.
      if (!["TOLERATED_TRANSFORM", "SOURCEMAP_BROKEN"].includes(log.code)) report(level, log);
    },
  };
}

function contract(sdk, version, imports) {
  return {
    name: "lockpane-contract",
    resolveId(id) {
      const [, space, name] = /^lockpane:(plugin|host)\/([a-z-]+)(?:@[\d.]+)?$/.exec(id) ?? [];
      if (!name) return null;
      if (space === "host") return { id: `lockpane:plugin/${name}@${version}`, external: true };
      if (!imports.includes(name)) throw new Error(`importing ${id} needs [capabilities.${name}] in plugin.toml`);
      return join(sdk, `${name}.ts`);
    },
  };
}

/**
 * Many packages import a module of Node.js that they do not always use. jco's would import things that the host lacks,
 * so they get one from unenv, which jco depends on. Its functions throw when they would need the system.
 */
function withoutNode() {
  const fromJco = createRequire(realpathSync(process.argv[1]));
  return {
    name: "lockpane-without-node",
    options(options) {
      const inject = Object.entries(options.transform.inject).filter(([name]) => !OWN_GLOBALS.test(name));
      const urls = { URL: ["node:url", "URL"], URLSearchParams: ["node:url", "URLSearchParams"] };
      return { ...options, transform: { ...options.transform, inject: { ...Object.fromEntries(inject), ...urls } } };
    },
    resolveId(id) {
      const name = id.replace(/^node:/, "");
      return isBuiltin(id) && !PORTABLE.test(name) ? fromJco.resolve(`unenv/node/${name}`) : null;
    },
  };
}

/** Has each stack trace name the plugin's own files and lines, and leave out the SDK's. */
function originalLines(sdk) {
  return {
    name: "lockpane-original-lines",
    generateBundle(_, bundle) {
      const chunk = Object.values(bundle).find((made) => made.type === "chunk");
      const map = new SourceMap(JSON.parse(chunk.map.toString()));
      const project = resolve(sdk, "../..");
      const files = new Map();
      const lines = chunk.code.split("\n").map((text, line) => {
        const found = map.findEntry(line, text.length);
        if (!("originalSource" in found && found.originalSource) || found.generatedLine !== line) return 0;
        const file = relative(project, resolve(project, "target/lockpane/dist", found.originalSource));
        if (/^(\.lockpane|target)\//.test(file)) return 0;
        // A library may be outside the project, and the author's own folders are nobody else's business.
        const shown = file.replace(/^.*node_modules\//, "");
        if (!files.has(shown)) files.set(shown, files.size);
        return [files.get(shown), found.originalLine + 1];
      });
      // It goes on the first line, so that no other moves.
      const table = [[...files.keys()], JSON.stringify(lines)].map((part) => JSON.stringify(part));
      chunk.code = `(${nameLines.toString().replace(/\s+/g, " ")})(${table.join(", ")}); ${chunk.code}`;
      delete bundle[`${chunk.fileName}.map`];
    },
  };
}

/** This runs in the plugin. The table is parsed only once an error needs it. */
function nameLines(files, table) {
  let lines;
  Error.stackTraceLimit = 30;
  Error.prepareStackTrace = (_, frames) => {
    lines ??= JSON.parse(table);
    const places = frames.map((frame) => lines[(frame.getLineNumber() ?? 0) - 1]).filter(Boolean);
    return [...new Set(places.map(([file, line]) => `    at ${files[file]}:${line}\n`))].join("");
  };
}
