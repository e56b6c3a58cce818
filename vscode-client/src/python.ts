/** Finds a Python to run the bundled server on, and runs nothing that a project could supply. */
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import { NEUTRAL_FOLDER, Outside, isProgram, namedProgram, realPath } from "./programs";

export const OLDEST_PYTHON = "3.11";
/** No environment variables, no current folder on the path, no `.pth` file or `sitecustomize`. */
export const ISOLATED = ["-I", "-S"];

const SETTING = "pallasLs.server.python";
const ADVICE = `Install Python ${OLDEST_PYTHON} or later, as with "uv python install", or name one in ${SETTING}.`;
const PROBE = "import json, sys; print(json.dumps([sys.executable, sys.version_info[:3]]))";
const PROBE_TIMEOUT_MS = 15_000;
const NAME = /^(python(3(\.\d+)?)?(\.exe)?|py\.exe)$/i;

export interface Python {
  /** The interpreter itself, not the shim that led to it. */
  path: string;
  version: string;
}

/** Throws an error that is worded for the user. */
export async function findPython(setting: string, outside: Outside): Promise<Python> {
  if (setting) return namedPython(setting, outside);
  let tooOld: Python | undefined;
  for (const candidate of candidates(outside)) {
    const python = await probe(candidate, outside);
    if (!python || !outside.has(python.path)) continue;
    if (isNewEnough(python)) return python;
    tooOld ??= python;
  }
  throw new Error(
    tooOld
      ? tooOldMessage(tooOld)
      : `pallas-ls found no Python outside the workspace to run on. ${ADVICE}`,
  );
}

async function namedPython(setting: string, outside: Outside): Promise<Python> {
  const python = await probe(namedProgram(SETTING, setting, outside), outside);
  if (!python) throw new Error(`${SETTING} is "${setting}", which is not Python 3. ${ADVICE}`);
  if (!isNewEnough(python)) throw new Error(tooOldMessage(python));
  return python;
}

function isNewEnough(python: Python): boolean {
  return python.version.localeCompare(OLDEST_PYTHON, "en", { numeric: true }) >= 0;
}

function tooOldMessage(python: Python): string {
  return `Python ${python.version} (${python.path}) is too old for pallas-ls. ${ADVICE}`;
}

function* candidates(outside: Outside): Generator<string> {
  const seen = new Set<string>();
  for (const folder of [...outside.pathFolders(), ...usualFolders()]) {
    for (const file of entries(folder).filter((entry) => NAME.test(path.basename(entry)))) {
      if (!isProgram(file) || !outside.has(file)) continue;
      // An environment may be a project's even where it lies above the open folder.
      const program = isInEnvironment(file) ? realPath(file) : file;
      if (isInEnvironment(program) || seen.has(program)) continue;
      seen.add(program);
      yield program;
    }
  }
}

function isInEnvironment(program: string): boolean {
  return ["..", "../.."].some((up) => fs.existsSync(path.join(program, up, "pyvenv.cfg")));
}

/** Where uv, pyenv and the Windows installer put Pythons that are often not on PATH. */
function usualFolders(): string[] {
  const inHome = (folder: string) => path.join(os.homedir(), folder);
  if (process.platform === "win32") {
    const parents = ["AppData/Local/Programs/Python", "AppData/Roaming/uv/python"];
    return parents.map(inHome).flatMap(entries);
  }
  const prefixes = [".local/share/uv/python", ".pyenv/versions"].map(inHome).flatMap(entries);
  return [inHome(".local"), ...prefixes].map((prefix) => path.join(prefix, "bin"));
}

function entries(folder: string): string[] {
  try {
    return fs.readdirSync(folder).map((name) => path.join(folder, name));
  } catch {
    return [];
  }
}

async function probe(program: string, outside: Outside): Promise<Python | undefined> {
  // A shim picks its Python by the current folder, by PYENV_DIR, and last by PATH.
  const steering = /^(PATH|PWD|PYENV_DIR)$/i;
  const env = Object.fromEntries(Object.entries(process.env).filter(([k]) => !steering.test(k)));
  env.PATH = outside.pathFolders().join(path.delimiter) || NEUTRAL_FOLDER;
  const options = { cwd: NEUTRAL_FOLDER, env, timeout: PROBE_TIMEOUT_MS, windowsHide: true };
  try {
    const { stdout } = await promisify(execFile)(program, [...ISOLATED, "-c", PROBE], options);
    const [executable, version] = JSON.parse(stdout) as [string, number[]];
    return { path: executable || program, version: version.join(".") };
  } catch {
    return undefined;
  }
}
