/** Long enough for the browser to have begun reading it. */
const KEPT_MS = 60_000;

/** As a download. */
export function saveFile(parts: BlobPart[], name: string): void {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(new Blob(parts)), download: name });
  link.click();
  setTimeout(() => { URL.revokeObjectURL(link.href); }, KEPT_MS);
}
