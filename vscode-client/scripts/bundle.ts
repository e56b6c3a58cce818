/** Installs the server and its dependencies into bundled/libs, as pure Python. */
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { Outside } from "../src/programs";
import { OLDEST_PYTHON, findPython } from "../src/python";

const REPOSITORY = path.resolve("..");
const LIBS = path.resolve("bundled/libs");
const NATIVE = /\.(so(\.[\d.]+)?|pyd|dylib|dll)$/;
const UNUSED = [
  /^bin$/,
  /(^|\/)__pycache__$/,
  /\.dist-info\/(direct_url\.json|RECORD)$/, // They name folders of the building machine.
  /^jedi\/third_party\/(django-stubs|typeshed\/stubs)$/, // 4,000 files on other libraries.
  /^rapidfuzz\.libs$/,
  /^rapidfuzz\/.*\.(so|pyd|dll|pyi|pxd|h)$/, // It falls back on Python.
];

async function main(): Promise<void> {
  const python = await findPython(process.env.PYTHON ?? "", new Outside([]));
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "pallas-ls-"));
  try {
    install(withPip(python.path, scratch), path.join(scratch, "wheel"));
  } finally {
    remove(scratch);
  }
  for (const name of installed()) {
    if (UNUSED.some((pattern) => pattern.test(name))) remove(path.join(LIBS, name));
  }
  const native = installed().find((name) => NATIVE.test(name));
  if (native) throw new Error(`${native} is native code, which would tie the VSIX to one platform.`);
}

function withPip(python: string, scratch: string): string {
  if (spawnSync(python, ["-m", "pip", "--version"]).status === 0) return python;
  const environment = path.join(scratch, "environment");
  execFileSync(python, ["-m", "venv", environment], { stdio: "inherit" });
  return path.join(environment, process.platform === "win32" ? "Scripts" : "bin", "python");
}

/** By way of the wheel, so that pyproject.toml alone says what the server holds and needs. */
function install(python: string, wheels: string): void {
  const env = { ...process.env, PIP_ROOT_USER_ACTION: "ignore", PIP_REQUIRE_VIRTUALENV: "0" };
  const pip = (...args: string[]) =>
    execFileSync(python, ["-m", "pip", "--quiet", ...args], { env, stdio: "inherit" });
  pip("wheel", "--no-deps", "--wheel-dir", wheels, REPOSITORY);
  remove(LIBS);
  pip(
    ...["install", "--no-compile", "--no-warn-conflicts", "--only-binary", ":all:"],
    ...["--python-version", OLDEST_PYTHON, "--target", LIBS],
    ...fs.readdirSync(wheels).map((wheel) => path.join(wheels, wheel)),
  );
}

function installed(): string[] {
  const names = fs.readdirSync(LIBS, { recursive: true, encoding: "utf8" });
  return names.map((name) => name.replaceAll(path.sep, "/"));
}

function remove(file: string): void {
  fs.rmSync(file, { recursive: true, force: true });
}

main().catch((error: Error) => {
  console.error(`The server was not bundled: ${error.message}`);
  console.error(`It takes Python ${OLDEST_PYTHON} or later, with pip or venv. PYTHON may name one.`);
  process.exitCode = 1;
});
