import {get, poll} from './api.js';
import {badge, button, bytes, card, count, crumbs, failure, h, href, join, loading, nameOf, parentOf, pathLink, plural, queryForm, show, state, visible, walkNotes} from './dom.js';
import {nodeCards} from './node.js';
import {fromBase64} from './value.js';

// place returns a link to the Tree view. In the URL, "path" is the selected node, and "in"
// is the node whose children are listed.
const place = (path, folder) => href('tree', {path, in: folder});
const searchForm = text => queryForm('Search all names', text, 'Search', search => { location.hash = href('tree', search ? {search} : {}); });

function searchView(main, text, signal) {
  const results = h('div.stack', h('div.card', loading('Searching…')));
  main.append(h('div.row', h('h1.grow', 'Search'), searchForm(text)), results);
  get('search', {text}, signal).then(found => show(results, walkNotes(found, 'Search for more of the name.'),
    card(plural(found.paths.length, 'match', 'matches'), h('span.muted.small', `among ${plural(found.visited, 'node')}`),
      found.paths.length ? h('div.list', found.paths.map(path => pathLink(path))) : state('Nothing found', 'No name has that text.'))),
  error => show(results, h('div.card', failure(error))));
}

function childRow(folder, {name, stat, denied}, chosen) {
  const path = join(folder, name);
  return h('a', {href: place(path, stat.children ? path : folder), 'data-key': path, 'aria-current': path === chosen, tabindex: -1, title: visible(name)},
    h('span.mono.grow', visible(name)), denied && badge('denied', 'warn'), stat.owner && badge('ephemeral', 'good'),
    !denied && h('span.muted.small', stat.children ? `${plural(stat.children, 'child', 'children')} ›` : bytes(stat.bytes)));
}

function pager({offset, size, matches, total}, turn) {
  const last = Math.min(offset + size, matches);
  return [
    h('span.muted.small.grow', matches > size ? `${count(offset + 1)}–${count(last)} of ${count(matches)}` :
      (matches < total ? `${count(matches)} of ` : '') + plural(total, 'child', 'children')),
    matches > size && [['«', 'First', 0], ['‹', 'Previous', offset - size], ['›', 'Next', offset + size], ['»', 'Last', matches - 1]].map(
      ([sign, name, to], i) => button(sign, () => turn(to), {name: `${name} page`, disabled: i < 2 ? offset === 0 : last === matches}))];
}

export function treeView(main, params, signal, app) {
  if (params.has('search')) return searchView(main, params.get('search'), signal);
  let path, folder, offset, node, format, reloadList, reloadNode;
  const top = h('div.grow'), title = h('h2.grow.wrap'), detail = h('div.stack'), foot = h('div.foot.row', {id: 'pager'});
  const list = h('div.list', {id: 'children', tabindex: 0, role: 'group', 'aria-label': 'Children. Use the arrow keys.', onkeydown});
  const filter = h('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the children', size: 14, oninput: () => turn(0)});
  main.append(h('div.row', top, searchForm('')), h('div.split', h('section.card', h('div.head.row', title, filter), list, foot), detail));

  function turn(to) {
    offset = to;
    list.scrollTop = 0;
    reloadList();
  }

  function onkeydown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const rows = [...list.querySelectorAll('a')], at = rows.indexOf(document.activeElement);
    const to = {ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1}[event.key];
    if (to !== undefined) rows[to]?.focus();
    else if (event.key === 'ArrowRight') rows[at]?.click();
    else if (event.key === 'ArrowLeft') location.hash = place(folder, parentOf(folder));
    else return;
    event.preventDefault();
  }

  function showList(...content) {
    const focused = list.contains(document.activeElement);
    show(list, content);
    if (focused && !list.contains(document.activeElement)) list.focus();
  }

  async function loadList(turnSignal) {
    const page = await get('children', {path: folder, filter: filter.value, ...offset === null ? {around: path === folder ? '' : nameOf(path)} : {offset}}, turnSignal);
    // If the selected node has no children, list its siblings instead.
    if (!page.total && folder === path && path !== '/') return location.replace(place(path, parentOf(path)));
    showList(page.children.length ? page.children.map(child => childRow(folder, child, path)) :
      page.total ? state('No match', 'No child has that in its name.') : state('No children'));
    show(foot, pager(page, turn));
    const chosen = offset === null && list.querySelector('[aria-current]');
    if (chosen) list.scrollTop += chosen.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 2;
    if (chosen && document.activeElement === list) chosen.focus();
    offset = page.offset;
  }

  function showNode() {
    const setFormat = chosen => { format = chosen; showNode(); };
    show(detail, nodeCards(path, node, {write: app.write, format, setFormat, changed: reloadNode}));
  }

  async function loadNode(turnSignal) {
    const fresh = await get('node', {path, have: node ? `${node.stat.mzxid}/${node.stat.aversion}/${node.stat.children}` : ''}, turnSignal);
    if (!fresh) return;
    node = {...fresh, data: fromBase64(fresh.data)};
    showNode();
  }

  function go(next) {
    if (next.has('search')) {
      app.onParams = null;
      return dispatchEvent(new Event('hashchange'));
    }
    path = next.get('path') || '/';
    node = format = null;
    const listed = next.get('in') || path;
    if (listed !== folder) {
      [folder, offset, filter.value] = [listed, null, ''];
      showList(loading());
      show(foot);
    }
    show(top, crumbs(path, to => place(to, to === path ? folder : to)));
    show(title, visible(nameOf(folder) || '/'));
    show(detail, h('div.card', loading()));
    reloadList?.();
    reloadNode?.();
  }

  go(params);
  app.onParams = go;
  reloadList = poll(signal, loadList, error => { showList(failure(error)); show(foot); });
  reloadNode = poll(signal, loadNode, error => { node = null; show(detail, h('div.card', failure(error))); });
}
