/** The environment chosen in Microsoft's Python extension, where that is installed. */
import * as path from "node:path";
import * as vscode from "vscode";

interface Environments {
  getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

export class PythonExtension implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly subscriptions: vscode.Disposable[] = [this.changed];
  private environments?: Environments;

  constructor(private readonly log: vscode.LogOutputChannel) {
    this.subscriptions.push(
      vscode.extensions.onDidChange(() => this.connect()),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.connect()),
    );
    // Not awaited: it can take seconds, and findings need not wait for it.
    void this.connect();
  }

  /** Its interpreter or folder, or "". */
  environmentOf(folder: vscode.Uri | undefined): string {
    const chosen = this.environments?.getActiveEnvironmentPath(folder).path ?? "";
    return path.isAbsolute(chosen) ? chosen : ""; // With none chosen, it says "python".
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  private async connect(): Promise<void> {
    // It runs the interpreters that it finds, so it is not ours to start without trust.
    if (!vscode.workspace.isTrusted) return;
    try {
      const extension = vscode.extensions.getExtension<{ environments?: Environments }>(
        "ms-python.python",
      );
      const environments = (await extension?.activate())?.environments;
      if (!environments || this.environments) return;
      this.subscriptions.push(
        environments.onDidChangeActiveEnvironmentPath(() => this.changed.fire()),
      );
      this.environments = environments;
      this.changed.fire();
    } catch (error) {
      this.log.warn(`The Python extension gave no environment: ${error}`);
    }
  }
}
