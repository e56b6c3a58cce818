/** Chooses the command that starts the server. It needs no editor, so tests can run it alone. */
import * as fs from "node:fs";
import * as path from "node:path";
import { NEUTRAL_FOLDER, Outside, allows, namedProgram } from "./programs";
import { ISOLATED, findPython } from "./python";

export interface LaunchRequest {
  /** The settings `pallasLs.path` and `pallasLs.server.python`. */
  program: string;
  python: string;
  openFolders: string[];
  extensionFolder: string;
  storageFolder: string;
}

export interface Launch {
  command: string;
  args: string[];
  cwd: string;
}

/** Throws an error that is worded for the user. */
export async function planLaunch(request: LaunchRequest): Promise<Launch> {
  const outside = new Outside(request.openFolders);
  if (request.program) return serve(namedProgram("pallasLs.path", request.program, outside));
  try {
    const python = await findPython(request.python, outside);
    const bundled = path.join(request.extensionFolder, "bundled");
    const cache = bytecodeOptions(bundled, request.storageFolder);
    return serve(python.path, ...ISOLATED, ...cache, path.join(bundled, "start.py"));
  } catch (error) {
    // An installed pallas-ls brings a Python of its own.
    const installed = !request.python && outside.onPath("pallas-ls");
    if (installed) return serve(installed);
    throw error;
  }
}

function serve(command: string, ...args: string[]): Launch {
  return { command, args: [...args, "serve"], cwd: NEUTRAL_FOLDER };
}

/** Without cached bytecode, every start would compile the whole server again. */
function bytecodeOptions(bundled: string, storage: string): string[] {
  if (allows(bundled, fs.constants.W_OK)) return [];
  return ["-X", `pycache_prefix=${path.join(storage, "bytecode")}`];
}
