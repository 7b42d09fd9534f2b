import {get} from './api.js';
import {badge, button, bytes, card, choice, count, crumbs, h, href, nameOf, plural, show, table, visible, walkNotes} from './dom.js';
import {empty, inCard, source} from './source.js';

const treeLink = (path, text) => h('a', {href: href('tree', {path}), 'aria-label': `Open ${visible(path)} in Tree`}, text);

function row(size, by, most) {
  const bar = h('span'), unread = size.denied === size.nodes, least = size.denied || size.cut ? 'at least ' : '';
  bar.style.width = `${100 * size[by] / (most || 1)}%`;
  return [
    h('div.row', h('a.mono.wrap', {href: href(size.nodes > 1 ? 'sizes' : 'tree', {path: size.path, by})}, visible(nameOf(size.path))),
      size.denied > 0 && badge(unread ? 'unreadable' : `${count(size.denied)} unreadable`, 'warn'), size.cut && badge('not finished', 'warn')),
    unread ? 'unknown' : least + bytes(size.bytes), unread ? 'unknown' : least + count(size.nodes), !unread && h('span.bar', bar), treeLink(size.path, 'Open in Tree')];
}

export function sizesView(main, params, signal) {
  const path = params.get('path') || '/', by = params.get('by') === 'nodes' ? 'nodes' : 'bytes', body = h('div.stack', {id: 'sizes'});
  function draw(found) {
    const {largest, subtrees} = found;
    show(body, walkNotes(found, 'Later children are missing; zooid du has no limit.'),
      card(subtrees > largest.length ? `The largest ${largest.length} of ${plural(subtrees, 'subtree')}` : 'Largest subtrees',
        h('span.muted.small', `${found.partial || found.denied ? 'at least ' : ''}${bytes(found.bytes)} in ${plural(found.visited, 'node')}`),
        largest.length ? table(['Subtree', '#Data', '#Nodes', 'Against the largest', ''], largest.map(size => row(size, by, largest[0][by]))) :
          !found.partial && empty('No children')));
  }
  const {restart} = source(signal, {ask: turn => get('sizes', {path, by}, turn), draw, place: inCard(body), waiting: 'Measuring…', costly: true});
  const order = choice('Order', ['By data', 'By nodes'], by === 'nodes' ? 'By nodes' : 'By data',
    chosen => { location.hash = href('sizes', {path, by: chosen === 'By nodes' ? 'nodes' : 'bytes'}); });
  main.append(h('div.row', crumbs(path, to => href('sizes', {path: to, by})), treeLink(path, 'Open in Tree'), order, button('Refresh', restart)), body);
}
