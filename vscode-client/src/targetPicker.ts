/** Sets `pallasLs.target` from a list. */
import * as vscode from "vscode";
import type { Server } from "./server";
import { SECTION } from "./settings";
import { type Status, activeDocument, overrider, statusOf } from "./status";

const NONE = { label: "No target", description: "Report only what fails wherever a kernel may run" };
const SEVERAL = { label: "Several targets…" };

export async function selectTarget(server: Server): Promise<void> {
  const document = activeDocument();
  const status = await statusOf(server, document);
  const source = overrider(status);
  const note = source && `Overridden by ${source}, which sets ${status.targets.join(", ")}.`;
  const targets = await pick(status, note);
  if (!targets) return;
  await save(targets, document);
  if (note) void vscode.window.showWarningMessage(`Saved, but not in force here. ${note}`);
}

async function pick(status: Status, note: string | undefined): Promise<string[] | undefined> {
  const items = status.knownTargets.map(({ name, aliases }) => ({
    label: name,
    description: aliases.join(", "),
    picked: status.targets.includes(name),
  }));
  const options = {
    title: note ?? "pallas-ls: Select Target",
    placeHolder: `The chip that your kernels run on (now: ${status.targets.join(", ") || "none"})`,
    matchOnDescription: true,
  };
  const one = await vscode.window.showQuickPick([...items, SEVERAL, NONE], options);
  if (one === NONE) return [];
  if (one !== SEVERAL) return one && [one.label];
  const several = await vscode.window.showQuickPick(items, { ...options, canPickMany: true });
  return several?.map((item) => item.label);
}

/** In the narrowest settings that cover the document, so that no others hide it. */
async function save(targets: string[], document: vscode.Uri | undefined): Promise<void> {
  const file = fileOf(document);
  const folder = file && vscode.workspace.getWorkspaceFolder(file);
  const { Global, Workspace, WorkspaceFolder } = vscode.ConfigurationTarget;
  const wide = vscode.workspace.workspaceFolders?.length ? Workspace : Global;
  const settings = vscode.workspace.getConfiguration(SECTION, folder);
  await settings.update("target", targets, folder ? WorkspaceFolder : wide);
}

function fileOf(document: vscode.Uri | undefined): vscode.Uri | undefined {
  const isCell = document?.scheme === "vscode-notebook-cell";
  return isCell ? vscode.window.activeNotebookEditor?.notebook.uri : document;
}
