import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import which from "which";

const SECTION = "pallasLs";
const PATH_SETTING = `${SECTION}.path`;

let client: LanguageClient | undefined;
let restarts = Promise.resolve();

export function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("pallas-ls", { log: true });
  // One after another, so that two quick changes never leave two servers.
  const restart = () => (restarts = restarts.then(stop).then(() => start(log)));
  context.subscriptions.push(
    log,
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(PATH_SETTING)) void restart();
    }),
  );
  return restart();
}

export function deactivate(): Promise<void> {
  return restarts.then(stop);
}

async function start(log: vscode.LogOutputChannel): Promise<void> {
  const configured = vscode.workspace.getConfiguration(SECTION).get<string>("path", "").trim();
  const command = await findProgram(configured || "pallas-ls");
  if (!command) {
    void reportMissing(configured);
    return;
  }
  client = new LanguageClient(
    SECTION,
    "pallas-ls",
    { command, args: ["serve"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "python" })),
      synchronize: { configurationSection: SECTION },
      outputChannel: log,
    },
  );
  // The client shows its own message if this fails.
  await client.start().catch((error) => log.error(`${command} did not start: ${error}`));
}

async function stop(): Promise<void> {
  const stopping = client;
  client = undefined;
  await stopping?.dispose().catch(() => {});
}

/** Only an absolute path will do: a relative one could name a file of the open folder. */
async function findProgram(name: string): Promise<string | undefined> {
  const expanded = name.replace(/^~(?=[\\/])/, () => os.homedir());
  const found = await which(expanded, { all: true, nothrow: true });
  return found?.find((candidate) => path.isAbsolute(candidate));
}

async function reportMissing(configured: string): Promise<void> {
  const message = configured
    ? `${PATH_SETTING} is ${JSON.stringify(configured)}, which is not the full path of a program.`
    : `pallas-ls is not on PATH. Install it with "uv tool install ." in its repository, or set ${PATH_SETTING}.`;
  if (await vscode.window.showErrorMessage(message, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", PATH_SETTING);
  }
}
