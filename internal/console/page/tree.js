import {get} from './api.js';
import {badge, button, bytes, card, count, crumbs, h, href, join, nameOf, navigate, parentOf, pathLink, plural, queryForm, show, visible, walkNotes} from './dom.js';
import {nodeCards} from './node.js';
import {empty, inCard, source} from './source.js';
import {fromBase64} from './value.js';

// place returns a link to the Tree view. In the URL, "path" is the selected node, and "in"
// is the node whose children are listed.
const place = (path, folder) => href('tree', {path, in: folder});
const searchForm = text => queryForm('Search all names', text, 'Search', search => navigate(href('tree', search ? {search} : {})));

function searchView(main, text, signal) {
  const results = h('div.stack');
  main.append(h('div.row', h('h1.grow', 'Search'), searchForm(text)), results);
  const draw = found => show(results, walkNotes(found, 'Search for more of the name.'),
    card(plural(found.paths.length, 'match', 'matches'), h('span.muted.small', `among ${plural(found.visited, 'node')}`),
      found.paths.length ? h('div.list', found.paths.map(path => pathLink(path))) : empty('Nothing found', 'No name that was searched has that text.')));
  source(signal, {ask: turn => get('search', {text}, turn), draw, place: inCard(results), waiting: 'Searching…', costly: true});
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
  let path, folder, offset, node, format, page, children, details;
  // landing is the index of the row that gets the focus once an arrow key has turned the page.
  let landing = null;
  const top = h('div.grow'), title = h('h2.grow.wrap'), detail = h('div.stack'), foot = h('div.foot.row', {id: 'pager'});
  const list = h('div.list', {id: 'children', tabindex: 0, role: 'group', 'aria-label': 'Children. Use the arrow keys.', onkeydown});
  const filter = h('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the children', size: 14, oninput: () => turn(0)});
  main.append(h('div.row', top, searchForm('')), h('div.split', h('section.card', h('div.head.row', title, filter), list, foot), detail));

  function turn(to) {
    offset = to;
    list.scrollTop = 0;
    children.refresh();
  }

  function onkeydown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const rows = [...list.querySelectorAll('a')], at = rows.indexOf(document.activeElement);
    const to = {ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1}[event.key];
    const beyond = at < 0 || !page ? 0 : to === rows.length && page.offset + page.size < page.matches ? 1 : to < 0 && page.offset > 0 ? -1 : 0;
    if (beyond) {
      landing = beyond > 0 ? 0 : -1;
      turn(page.offset + beyond * page.size);
    } else if (to !== undefined) rows[to]?.focus();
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

  function drawList(answer) {
    page = answer;
    // If the selected node has no children, list its siblings instead.
    if (!page.total && folder === path && path !== '/') {
      history.replaceState(null, '', place(path, parentOf(path)));
      return select(path, parentOf(path));
    }
    showList(page.children.length ? page.children.map(child => childRow(folder, child, path)) :
      page.total ? empty('No match', 'No child has that in its name.') : empty('No children'));
    show(foot, pager(page, turn));
    const chosen = offset === null && list.querySelector('[aria-current]');
    if (chosen) list.scrollTop += chosen.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 2;
    if (document.activeElement === list) (landing === null ? chosen || null : [...list.querySelectorAll('a')].at(landing))?.focus();
    [offset, landing] = [page.offset, null];
  }

  function showNode() {
    const setFormat = chosen => { format = chosen; showNode(); };
    show(detail, nodeCards(path, node, {write: app.write, format, setFormat, changed: details.refresh, moveTo}));
  }

  // drawNode gets null if the node is as the page has it.
  function drawNode(fresh) {
    if (!fresh) return;
    node = {...fresh, data: fromBase64(fresh.data)};
    showNode();
  }

  // moveTo selects a node after a dialog has created it or deleted its child. The button that
  // opened the dialog goes away, so the list takes the focus.
  function moveTo(to, listed) {
    if (signal.aborted) return;
    history.pushState(null, '', place(to, listed));
    folder = null;
    list.focus();
    select(to, listed);
  }

  // select starts again only the half of the view that changes. Drawing the same node anew
  // would take the focus from its buttons, and a key press with it.
  function select(to, listed) {
    const otherNode = to !== path, otherFolder = listed !== folder;
    [path, folder] = [to, listed];
    show(top, crumbs(path, crumb => place(crumb, crumb === path ? folder : crumb)));
    show(title, visible(nameOf(folder) || '/'));
    if (otherFolder) [offset, landing, filter.value] = [null, null, ''];
    children?.[otherFolder ? 'restart' : 'refresh']();
    if (otherNode) {
      format = null;
      details?.restart();
    }
  }

  function go(next) {
    if (next.has('search')) {
      app.onParams = null;
      return dispatchEvent(new Event('hashchange'));
    }
    const to = next.get('path') || '/';
    select(to, next.get('in') || to);
  }

  go(params);
  app.onParams = go;
  children = source(signal, {
    ask: step => get('children', {path: folder, filter: filter.value, ...offset === null ? {around: path === folder ? '' : nameOf(path)} : {offset}}, step),
    draw: drawList, place(state) { page = null; showList(state); show(foot); }, live: true,
  });
  details = source(signal, {
    ask: step => get('node', {path, have: node ? `${node.stat.mzxid}/${node.stat.aversion}/${node.stat.children}` : ''}, step),
    draw: drawNode, place(state) { node = null; inCard(detail)(state); }, live: true,
  });
}
