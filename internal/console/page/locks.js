import {get} from './api.js';
import {badge, card, count, h, href, join, navigate, plural, queryForm, sessionLink, show, table, time, visible} from './dom.js';
import {notes} from './sessions.js';
import {empty, failed, inCard, source} from './source.js';

function queueCard({path, queue, total, others, semaphore, error}) {
  if (!path) return h('div.card', empty('No lock is chosen', 'Pick one from the list, or type its path.'));
  if (error) return card(visible(path), null, failed('Could not ask', visible(error)));
  const holders = queue.filter(ticket => ticket.holds).length;
  const rows = queue.map(({name, stat, address, holds, shared, unsure}, i) => [
    h('div.row', unsure ? badge('holder or next') : holds ? badge('holder', 'good') : badge(`waiting ${i - holders + 1}`), shared && badge('read')),
    stat.owner ? h('div', sessionLink(stat.owner), h('div.muted.small', address || 'address unknown')) : h('span.muted', 'unknown'),
    time(stat.ctime), h('a.mono', {href: href('tree', {path: join(path, name)}), title: visible(name)}, '…' + visible(name.slice(-10)))]);
  const nobody = others ? empty('No tickets here', `It has ${plural(others, 'child', 'children')}, but none is named as a lock’s or a semaphore’s ticket.`) :
    empty('Nobody holds it', 'It has been released, or was never taken.');
  return card(visible(path), [semaphore && badge('semaphore'), h('span.muted.small', (total > queue.length ? `first ${queue.length} of ` : '') + `${count(total)} in line`)],
    total ? table(['Place', 'Session', 'In line since', 'Node'], rows) : nobody);
}

function lockList({locks, allLocks, answered}, chosen) {
  return card('Held', allLocks > locks.length && h('span.muted.small', `the busiest of ${plural(allLocks, 'lock')}`), h('div.list', {id: 'locks'},
    locks.map(lock => h('a', {href: href('locks', {path: lock.path}), 'aria-current': lock.path === chosen, 'data-key': lock.path},
      h('span.mono.grow', visible(lock.path)), h('span.muted.small', `${count(lock.tickets)} in line`))),
    !answered.dump ? failed('Could not ask for the list', 'Type the path of a lock to see its queue.') :
      !locks.length && empty('No lock is held', 'Take one with zooid lock.')));
}

export function locksView(main, params, signal, app) {
  const body = h('div.stack');
  let path = params.get('path') ?? '';
  const {refresh} = source(signal, {
    ask: turn => get('locks', {path}, turn),
    draw({report, chosen}) {
      // The list is sorted by path, so that its rows do not move as the queues change.
      report.locks.sort((a, b) => a.path < b.path ? -1 : 1);
      show(body, h('div.stack', notes(report)), h('div.split', lockList(report, chosen.path), h('div', {id: 'queue'}, queueCard(chosen))));
    },
    place: inCard(body), live: true, costly: true,
  });
  main.append(h('div.row', h('h1.grow', 'Locks and elections'),
    queryForm('Path of a lock', path, 'Show', text => navigate(href('locks', {path: text.trim()})))), body);
  app.onParams = next => { path = next.get('path') ?? ''; refresh(); };
}
