#!/usr/bin/env node
// Runs the executable in this platform's package, which npm selects among the optional dependencies.

import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";

/** @returns {string} */
function findExecutable() {
  const packageName = `redeal-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${packageName}/redeal${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    console.error(`error: ${packageName} is not installed: install it too, or build Redeal with cargo`);
    process.exit(2);
  }
}

const [executable, commandArguments] = [findExecutable(), process.argv.slice(2)];
// The executable replaces this process, and so gets its signals and streams. Windows cannot do that.
if (process.platform !== "win32") process.execve?.(executable, [executable, ...commandArguments]);

// The console sends Ctrl-C to the child too, which then saves its results.
process.on("SIGINT", () => {});
const { status, error } = spawnSync(executable, commandArguments, { stdio: "inherit" });
if (error) console.error(`error: cannot run ${executable}: ${error.message}`);
process.exit(status ?? 2);
