// What the Rust front end calls. Each library is fetched only when a view first needs it.

import type { EditorHandle, Language } from './editor/editor';
import type { MapHandle, PointerListener } from './map/map';

export { saveFile } from './files';
export { zoneNames, zoneOffsetSeconds } from './zones';

/** Resolves as soon as the camera works, before the first call of `onCamera`. */
export async function createMap(
  container: HTMLElement,
  dark: boolean,
  onCamera: () => void,
  onPointer: PointerListener,
): Promise<MapHandle> {
  const { mountMap } = await import('./map/map').catch(failedToLoad('The map'));
  return mountMap(container, dark, onCamera, onPointer);
}

export async function createEditor(
  container: HTMLElement,
  language: Language,
  label: string,
  text: string,
  onChange: (text: string) => void,
  onRun: () => void,
): Promise<EditorHandle> {
  const { mountEditor } = await import('./editor/editor').catch(failedToLoad('The editor'));
  return mountEditor(container, language, label, text, onChange, onRun);
}

function failedToLoad(part: string): (cause: unknown) => never {
  return (cause) => {
    throw new Error(`${part} could not be loaded. Check the connection, then reload the page.`, { cause });
  };
}
