import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { expect } from '@playwright/test';

const START_MS = 90_000;

/** A program that runs beside a test. */
export class Child {
  /** All it has printed, on either stream. */
  output = '';
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly ended: Promise<number | string>;
  private hasEnded = false;

  constructor(
    private readonly program: string,
    args: string[],
    env: NodeJS.ProcessEnv = {},
  ) {
    this.process = spawn(program, args, { env: { ...process.env, ...env } });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    }
    this.ended = new Promise<number | string>((resolve) => {
      this.process.on('exit', (status, signal) => { resolve(status ?? String(signal)); });
      this.process.on('error', (error) => {
        this.output += error.message;
        resolve(error.message);
      });
    }).finally(() => (this.hasEnded = true));
  }

  /** Waits until it prints a match, and gives the match's first group. */
  async prints(pattern: RegExp): Promise<string> {
    const options = { message: `${this.program} prints ${String(pattern)}`, timeout: START_MS, intervals: [25] };
    await expect.poll(() => this.hasEnded || pattern.test(this.output), options).toBe(true);
    const found = pattern.exec(this.output)?.[1];
    if (found === undefined) throw new Error(`${this.program} ended early:\n${this.output}`);
    return found;
  }

  /** Gives the exit status, or the signal that ended it. */
  stop(signal: 'SIGTERM' | 'SIGKILL'): Promise<number | string> {
    if (!this.hasEnded) this.process.kill(signal);
    return this.ended;
  }
}
