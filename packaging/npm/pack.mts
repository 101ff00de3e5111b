// Packs the launcher, and this platform's package of an executable.
//
//   node pack.mts EXECUTABLE OUTPUT_DIRECTORY

import { execFileSync, execSync } from "node:child_process";
import { copyFileSync, globSync, mkdtempDisposableSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-arm64", "win32-x64"];

const [executable, outputDirectory] = process.argv.slice(2);
if (!executable || !outputDirectory) throw new Error("Usage: pack.mts EXECUTABLE OUTPUT_DIRECTORY");
const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version", "1"], { encoding: "utf8" });
const { version, description, license } = JSON.parse(metadata).packages[0];

function packFiles(manifest: object, paths: string[], destination: string): void {
  using directory = mkdtempDisposableSync(join(destination, "staging-"));
  for (const path of [...paths, ...globSync("LICENSE-*")]) copyFileSync(path, join(directory.path, basename(path)));
  writeFileSync(join(directory.path, "package.json"), JSON.stringify({ ...manifest, version, description, license }));
  const archiveName = execSync("npm pack --silent", { cwd: directory.path, encoding: "utf8" }).trim();
  renameSync(join(directory.path, archiveName), join(destination, archiveName));
}

const { platform, arch } = process;
const libc = platform === "linux" ? ["glibc"] : undefined;
packFiles({ name: `redeal-${platform}-${arch}`, os: [platform], cpu: [arch], libc }, [executable], outputDirectory);
const optionalDependencies = Object.fromEntries(PLATFORMS.map((name) => [`redeal-${name}`, version]));
packFiles(
  { name: "redeal", bin: "launcher.mjs", engines: { node: ">=26" }, optionalDependencies },
  [join(import.meta.dirname, "launcher.mjs"), "README.md"],
  outputDirectory,
);
