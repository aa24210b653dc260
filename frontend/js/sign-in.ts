// For the sign-in page and the desktop app's start screen. It is no module, so that it runs before the page is drawn.

import { rememberAddress } from './wanted-address';

const chosen = localStorage.getItem('limna.theme') ?? '';
const dark = matchMedia('(prefers-color-scheme: dark)');

function applyTheme(): void {
  document.documentElement.dataset.theme = chosen === '' ? (dark.matches ? 'dark' : 'light') : chosen;
}

dark.addEventListener('change', applyTheme);
applyTheme();
rememberAddress();
