/** Keeps one server running, and says so when it cannot. */
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  ExecuteCommandRequest,
} from "vscode-languageclient/node";
import type { Launch } from "./launcher";
import { Session, type SessionHooks } from "./session";

const MOST_RESTARTS = 3;
const CRASH_MEMORY_MS = 3 * 60_000;

export class Server {
  /** Why there is no server, once it has been given up on. */
  failure?: string;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeState = this.changed.event;
  private session?: Session;
  private crashes: number[] = [];
  // One step after another, so that two quick restarts never leave two servers.
  private queue = Promise.resolve();

  constructor(
    private readonly plan: () => Promise<Launch>,
    private readonly hooks: SessionHooks,
  ) {}

  restart(): Promise<void> {
    this.crashes = [];
    return this.replace(() => this.start());
  }

  stop(): Promise<void> {
    return this.replace(async () => {});
  }

  /** Runs one of the server's commands. Waits for a start that is under way. */
  async execute<Result>(command: string, ...args: string[]): Promise<Result> {
    const session = await this.running();
    if (!session) throw new Error(this.failure ?? "pallas-ls is restarting. Try again.");
    return session.client.sendRequest(ExecuteCommandRequest.type, { command, arguments: args });
  }

  /** Makes the server ask for its settings again. */
  async settingsChanged(): Promise<void> {
    const session = await this.running();
    await session?.client
      .sendNotification(DidChangeConfigurationNotification.type, { settings: null })
      .catch(() => {}); // Its successor asks anyway.
  }

  private async running(): Promise<Session | undefined> {
    await this.queue;
    const session = this.session;
    return (await session?.started) ? session : undefined;
  }

  private replace(next: () => Promise<void>): Promise<void> {
    return (this.queue = this.queue.then(async () => {
      const old = this.session;
      this.session = this.failure = undefined;
      await old?.stop();
      await next();
      this.changed.fire();
    }));
  }

  private async start(): Promise<void> {
    try {
      const session = (this.session = new Session(await this.plan(), this.hooks));
      void session.ended.then((how) => {
        if (this.session === session) void this.crashed(how);
      });
    } catch (error) {
      this.giveUp((error as Error).message, "Open Settings");
    }
  }

  private crashed(how: string): Promise<void> {
    this.hooks.log.warn(`The server stopped (${how}).`);
    const now = Date.now();
    this.crashes = [...this.crashes.filter((time) => now - time < CRASH_MEMORY_MS), now];
    if (this.crashes.length <= MOST_RESTARTS) return this.replace(() => this.start());
    const message = `pallas-ls stopped ${this.crashes.length} times in a row (${how}), and was not started again.`;
    return this.replace(async () => this.giveUp(message, "Show Log"));
  }

  private giveUp(message: string, remedy: "Open Settings" | "Show Log"): void {
    this.failure = message;
    this.hooks.log.error(message);
    void vscode.window.showErrorMessage(message, remedy, "Try Again").then((choice) => {
      if (choice === "Try Again") void this.restart();
      if (choice === "Show Log") this.hooks.log.show();
      if (choice === "Open Settings") {
        const setting = /pallasLs\.(path|server\.python)/.exec(message)?.[0] ?? "pallasLs";
        void vscode.commands.executeCommand("workbench.action.openSettings", setting);
      }
    });
  }
}
