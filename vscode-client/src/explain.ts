/** Explains an error, a rule code or an API name, in a read-only tab. */
import * as vscode from "vscode";
import type { Server } from "./server";
import { activeDocument } from "./status";

// Plain text: an answer quotes the user's log, which must not be rendered as links or images.
// By this name, package.json turns on word wrap.
const PAGE = vscode.Uri.from({ scheme: "pallas-ls", path: "/Pallas explanation" });

export class Explainer implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(
    PAGE.scheme,
    this,
  );
  private text = "";

  constructor(private readonly server: Server) {}

  selection(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    return this.explain(editor?.document.getText(editor.selection), "Select an error first.");
  }

  async terminalSelection(): Promise<void> {
    return this.explain(await terminalSelection(), "Select an error in the terminal first.");
  }

  async clipboard(): Promise<void> {
    return this.explain(await vscode.env.clipboard.readText(), "Copy an error first.");
  }

  provideTextDocumentContent(): string {
    return this.text;
  }

  dispose(): void {
    this.provider.dispose();
    this.changed.dispose();
  }

  private async explain(query: string | undefined, ifEmpty: string): Promise<void> {
    if (!query?.trim()) {
      void vscode.window.showInformationMessage(`pallas-ls has nothing to explain. ${ifEmpty}`);
      return;
    }
    const document = activeDocument();
    const args = document ? [query, document.toString()] : [query];
    this.text = (await this.server.execute<{ text: string }>("pallas-ls.explain", ...args)).text;
    this.changed.fire(PAGE);
    await vscode.window.showTextDocument(PAGE, {
      viewColumn: column(),
      selection: new vscode.Range(0, 0, 0, 0),
      preserveFocus: true,
    });
  }
}

/** Where the last explanation is, or else beside the work in hand. */
function column(): vscode.ViewColumn {
  const { visibleTextEditors, tabGroups } = vscode.window;
  const shown = visibleTextEditors.find((editor) => editor.document.uri.scheme === PAGE.scheme);
  const { Active, Beside } = vscode.ViewColumn;
  return shown?.viewColumn ?? (tabGroups.activeTabGroup.activeTab ? Beside : Active);
}

/** No stable API reads it, so it goes by way of the clipboard, whose text is put back. */
async function terminalSelection(): Promise<string> {
  if (!vscode.window.activeTerminal) return "";
  const { clipboard } = vscode.env;
  const saved = await clipboard.readText();
  try {
    await clipboard.writeText("");
    await vscode.commands.executeCommand("workbench.action.terminal.copySelection");
    return await clipboard.readText();
  } finally {
    await clipboard.writeText(saved);
  }
}
