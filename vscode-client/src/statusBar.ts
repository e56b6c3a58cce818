/** The status bar item: the target and JAX version of the active kernel file. */
import * as vscode from "vscode";
import type { Server } from "./server";
import { type Status, activeDocument, overrider, statusOf } from "./status";

const SETTLE_MS = 150;

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(
    "status",
    vscode.StatusBarAlignment.Right,
    99,
  );
  private timer?: NodeJS.Timeout;

  constructor(private readonly server: Server) {
    this.item.name = "pallas-ls";
  }

  /** Diagnostics come with every keystroke, so a burst makes one request. */
  refresh(): void {
    clearTimeout(this.timer);
    const timer: NodeJS.Timeout = setTimeout(async () => {
      const document = activeDocument();
      const status = document && (await statusOf(this.server, document).catch(() => undefined));
      if (timer !== this.timer) return;
      if (document && this.server.failure) this.showFailure(this.server.failure);
      else if (status?.usesPallas) this.showStatus(status);
      else this.item.hide();
    }, SETTLE_MS);
    this.timer = timer;
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.item.dispose();
  }

  private showStatus(status: Status): void {
    const targets = status.targets.join(", ");
    const tooltip = [
      targets
        ? `Target: ${targets}, from ${overrider(status) ?? "the setting pallasLs.target"}.`
        : "No target is set, so only what fails wherever a kernel may run is reported.",
      `JAX ${status.jaxVersion}, from ${status.jaxOrigin}.`,
      "Click to select a target.",
    ];
    const text = `$(chip) ${targets || "No target"} · JAX ${status.jaxVersion}`;
    this.show(text, tooltip.join("\n"), "pallasLs.selectTarget");
  }

  private showFailure(failure: string): void {
    this.show("$(warning) pallas-ls", `${failure}\nClick to try again.`, "pallasLs.restart");
  }

  private show(text: string, tooltip: string, command: string): void {
    Object.assign(this.item, { text, tooltip, command }).show();
  }
}
