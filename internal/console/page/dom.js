// This module has the building blocks of the views. A string is only ever inserted as text,
// never parsed as HTML, so node data cannot inject markup.

export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = children => children.flat(Infinity).filter(child => child !== false && child != null);

// Paths, values and ACLs are not prose, so a phone must not correct them.
const verbatim = {spellcheck: 'false', autocorrect: 'off', autocapitalize: 'none', autocomplete: 'off'};

// h creates an element from a tag with CSS classes, optional attributes, and children, as in
// h('p.muted', {title: 'tooltip'}, 'text').
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(document.createElement(tag), {class: classes.join(' ') || null, ...['input', 'textarea'].includes(tag) && verbatim, ...attributes}, children);
}

// show replaces the children of parent. It updates the existing elements in place where it
// can, so that a live update does not lose the focus, a selection, the scroll position or a
// click.
export function show(parent, ...children) {
  const wanted = present(children).map(child => child instanceof Node ? child : new Text(child));
  const keys = new Set(wanted.map(child => child.dataset?.key));
  for (const old of [...parent.children]) if (old.dataset.key && !keys.has(old.dataset.key)) old.remove();
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old || old.dataset?.key !== child.dataset?.key) parent.insertBefore(child, old ?? null);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old instanceof Text) old.data === child.data || (old.data = child.data);
    else update(old, child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, next) {
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    if (name === 'style') old.style.cssText = next.style.cssText;
    else if (next.hasAttribute(name)) old.setAttribute(name, next.getAttribute(name));
    else if (name !== 'open') old.removeAttribute(name);
  }
  old.onclick = next.onclick;
  show(old, ...next.childNodes);
}

// visible replaces control and formatting characters with \u{...} escapes, because they
// could hide or reorder parts of a name.
export const visible = text => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);
export const count = n => n.toLocaleString('en');
export const plural = (n, one, many = one + 's') => `${count(n)} ${n === 1 ? one : many}`;
export const time = ms => ms ? new Date(ms).toLocaleString('sv') : '–';

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(n || 1) / 10));
  return power ? `${(n / 1024 ** power).toFixed(1)} ${' KMGT'[power]}iB` : `${n} B`;
}

export const join = (parent, name) => (parent === '/' ? '' : parent) + '/' + name;
export const parentOf = path => path.slice(0, path.lastIndexOf('/')) || '/';
export const nameOf = path => path.slice(path.lastIndexOf('/') + 1);
export const href = (view, params) => `#${view}?${new URLSearchParams(params)}`;

// navigate goes to a link. If the page is there already, the view loads again.
export function navigate(link) {
  const before = location.hash;
  location.hash = link;
  if (location.hash === before) dispatchEvent(new Event('hashchange'));
}

export const pathLink = (path, view = 'tree') => h('a.mono.wrap', {href: href(view, {path})}, visible(path));
export const sessionLink = id => h('a.mono', {href: href('sessions', {filter: id})}, id);

export const badge = (text, tone = 'plain') => h(`span.badge.${tone}`, text);
export const notice = (...content) => h('div.notice', content);
export const card = (title, tools, ...body) => h('section.card', h('div.head.row', h('h2.grow.wrap', title), tools), body);

// button creates a button. A disabled button uses aria-disabled and not the disabled
// attribute, so that it keeps the focus when a live update disables it.
export const button = (label, onclick, {tone = 'plain', disabled = false, name} = {}) =>
  h(`button.${tone}`, {type: 'button', onclick: disabled ? null : onclick, 'aria-disabled': disabled, 'aria-label': name}, label);

export const choice = (label, options, chosen, choose) => h('span.choice', {role: 'group', 'aria-label': label},
  options.map(option => h('button', {'aria-pressed': String(option === chosen), onclick: () => choose(option)}, option)));

// table creates a table. A title that starts with # marks a numeric column, which is aligned
// to the right.
export function table(titles, rows) {
  const cell = (tag, i, content) => h(titles[i][0] === '#' ? tag + '.number' : tag, {'data-label': titles[i].replace('#', '')}, content);
  return h('div.scroll', h('table',
    h('thead', h('tr', titles.map((title, i) => cell('th', i, title.replace('#', ''))))),
    h('tbody', rows.map(row => h('tr', row.map((content, i) => cell('td', i, content)))))));
}

export function queryForm(label, value, action, submit) {
  const input = h('input', {type: 'search', placeholder: label, 'aria-label': label, value, 'data-query': ''});
  return h('form.row', {onsubmit: event => { event.preventDefault(); submit(input.value); }}, input, h('button', action));
}

export function crumbs(path, to) {
  const names = path.split('/').filter(Boolean);
  return h('nav.crumbs.grow', {'aria-label': 'Path'}, h('a', {href: to('/'), 'aria-label': 'The root'}, '/'),
    names.map((name, i) => [i > 0 && h('span.muted', '/'), h('a', {href: to('/' + names.slice(0, i + 1).join('/'))}, visible(name))]));
}

// needsWords names the words of all the views, because only the last such line in zoo.cfg counts.
export const needsWords = what => notice(
  h('span', `${what} This line in zoo.cfg serves every view. Only the last such line counts, so keep any words that you have. Then restart each server.`),
  h('code', '4lw.commands.whitelist=srvr,mntr,cons,dump,wchc'));

// walkNotes returns the notices that say which nodes a search or a size scan left out.
export const walkNotes = (walk, advice) => [
  walk.partial && notice(`Stopped at a limit, after ${plural(walk.visited, 'node')}. ${advice}`),
  walk.denied > 0 && notice(`${plural(walk.denied, 'node')} may not be read, so values and children there are left out.`)];
