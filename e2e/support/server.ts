import { expect } from '@playwright/test';
import { Child } from './child';
import { type Fix, record } from './fixes';
import { built, type Program } from './programs';

export const LISTENING = /^Listening on (http\S+)\n/m;

/** The real `limna serve`. */
export class Server {
  url = 'http://127.0.0.1:0';
  private child: Child | undefined;

  constructor(
    private readonly options: string[],
    private readonly program: Program = 'limna',
  ) {}

  /** On a free port at first, and on that same port ever after. */
  async start(): Promise<void> {
    this.child = new Child(built(this.program), ['serve', ...this.options, '--listen', new URL(this.url).host]);
    this.url = await this.child.prints(LISTENING);
  }

  async kill(): Promise<void> {
    await this.child?.stop('SIGKILL');
  }

  get log(): string {
    return this.child?.output ?? '';
  }

  async push(stream: string, fixes: Fix[]): Promise<void> {
    await this.pushRecords(stream, fixes.map(record));
  }

  async pushRecords(stream: string, records: object[]): Promise<void> {
    const lines = records.map((own) => `${JSON.stringify(own)}\n`);
    const answer = await this.post(`streams/${stream}`, 'application/x-ndjson', lines.join(''));
    expect(answer).toMatchObject({ accepted: records.length, rejected: 0 });
  }

  async sql<Row>(sql: string): Promise<Row[]> {
    return (await this.post('sql', 'application/json', JSON.stringify({ sql }))) as Row[];
  }

  private async post(path: string, type: string, body: string): Promise<unknown> {
    const response = await fetch(`${this.url}/api/v1/${path}`, { method: 'POST', headers: { 'Content-Type': type }, body });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response.json();
  }
}
