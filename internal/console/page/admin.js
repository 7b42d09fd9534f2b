// This module has what the views of the admin ports have in common.

import {h, notice, pathLink, visible} from './dom.js';
import {empty, failed} from './source.js';

// figure rounds a number, but never a small one down to 0.
export const figure = n => n.toLocaleString('en', n < 10 ? {maximumSignificantDigits: 2} : {maximumFractionDigits: 0});

// unasked names the members whose part of an answer is missing.
export const unasked = missing => missing.length > 0 &&
  notice(missing.map(({server, error}) => h('span', `Could not ask server ${server}, so its part is missing: ${visible(error)}.`)));

// none stands in for a list without rows, which is known to be empty only if every member has answered.
export const none = (missing, title, detail) => missing.length ?
  failed('Could not ask every server', 'Those that answered listed nothing, but there may be more.') : empty(title, detail);

// serverPath shows a path as the servers know it. It is a link if it lies within the console's chroot.
export function serverPath(path, app) {
  const {chroot} = app.samples.at(-1);
  if (!`${path}/`.startsWith(`${chroot}/`)) return h('span.mono.wrap', visible(path));
  return Object.assign(pathLink(path.slice(chroot.length) || '/'), {textContent: visible(path)});
}

export const clientCell = (client, user) => h('div', h('div.mono', client ?? '–'), user && h('div.muted.small.wrap', visible(user)));
