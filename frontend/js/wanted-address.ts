// Signing in leads through other pages, and a server never sees what follows the `#`.

const KEY = 'limna.wanted';

export function rememberAddress(): void {
  if (location.hash !== '') sessionStorage.setItem(KEY, location.hash);
}

export function returnToAddress(): void {
  try {
    const wanted = sessionStorage.getItem(KEY);
    sessionStorage.removeItem(KEY);
    if (wanted?.startsWith('#/') && location.hash === '') history.replaceState(null, '', wanted);
  } catch {
    // A browser that allows no storage has remembered nothing.
  }
}
