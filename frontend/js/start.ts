// The page's only script: the content security policy allows no inline one.

import { returnToAddress } from './wanted-address';

interface WasmBindings {
  default: () => Promise<unknown>;
}

async function start(): Promise<void> {
  returnToAddress();
  // Imported at run time, so that missing bindings end in the message too.
  const bindings = (await import(new URL('../limna.js', import.meta.url).href)) as WasmBindings;
  await bindings.default();
}

start().catch((error: unknown) => {
  console.error(error);
  const notice = document.getElementById('starting');
  if (notice) {
    notice.textContent = 'Limna could not start. Reload the page, or try a newer browser.';
  }
});
