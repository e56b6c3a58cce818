/** Starts the compile check. The server shows its progress and verdict. */
import * as vscode from "vscode";
import type { Server } from "./server";
import { activeDocument } from "./status";

export async function compile(server: Server): Promise<void> {
  const document = activeDocument();
  if (!vscode.workspace.isTrusted) {
    void askForTrust();
  } else if (!document) {
    void vscode.window.showInformationMessage("Open a Python file to compile its kernels.");
  } else {
    await server.execute("pallas-ls.compile", document.toString());
  }
}

async function askForTrust(): Promise<void> {
  const message = "The compile check runs this file's code, so it needs a trusted workspace.";
  if (await vscode.window.showWarningMessage(message, "Manage Workspace Trust")) {
    await vscode.commands.executeCommand("workbench.trust.manage");
  }
}
