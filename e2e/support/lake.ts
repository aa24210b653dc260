import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { built } from './programs';

export const PASSWORD = 'a long enough password';

/** A temporary lake, and beside it the files that a test makes. */
export class Lake {
  readonly folder: string;

  private constructor(readonly scratch: string) {
    this.folder = join(scratch, 'lake');
  }

  static async create(): Promise<Lake> {
    const lake = new Lake(await mkdtemp(join(tmpdir(), 'limna-e2e-')));
    await mkdir(lake.folder);
    return lake;
  }

  /** Writes a file outside the lake, and gives its path. */
  async file(name: string, content: string | Buffer): Promise<string> {
    const path = join(this.scratch, name);
    await writeFile(path, content);
    return path;
  }

  async write(name: string, content: string | Buffer): Promise<void> {
    await mkdir(dirname(join(this.folder, name)), { recursive: true });
    await writeFile(join(this.folder, name), content);
  }

  read(name: string): Promise<string> {
    return readFile(join(this.folder, name), 'utf8');
  }

  /** Gives what it prints. */
  command(...args: string[]): Promise<string> {
    return limna(...args, '--lake', this.folder);
  }

  /** By the command line, which works with and without a server. The table is named after the file. */
  async import(name: string, content: string, ...options: string[]): Promise<void> {
    await this.command('import', await this.file(name, content), ...options);
  }

  /** With the password {@link PASSWORD}. */
  async addUser(name: string, role: string, ...options: string[]): Promise<void> {
    const adding = promisify(execFile)(built('limna'), ['user', 'add', name, '--role', role, '--password-stdin', ...options, '--lake', this.folder]);
    adding.child.stdin?.end(PASSWORD);
    await adding;
  }

  async init(): Promise<void> {
    await limna('init', this.folder);
  }

  async remove(): Promise<void> {
    await rm(this.scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function limna(...args: string[]): Promise<string> {
  return (await promisify(execFile)(built('limna'), args)).stdout;
}
