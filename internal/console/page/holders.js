// This module has the Sessions view and the Locks view.

import {get, poll} from './api.js';
import {badge, button, card, count, failure, h, href, join, loading, needsWords, notice, pathLink, plural, queryForm, sessionLink, show, state, table, time, visible} from './dom.js';

const gives = {cons: 'addresses', dump: 'ephemerals and locks', wchc: 'watches'};

// notes returns the notices that say why a report may be incomplete: a server does not allow
// one of the given four-letter words, or did not answer.
function notes(report, words) {
  const denied = words.filter(word => report.denied[word]), servers = new Set(denied.flatMap(word => report.denied[word]));
  return [
    denied.length > 0 && needsWords(`Not allowed by ${[...servers].join(', ')}: ${denied.map(word => `${word} (${gives[word]})`).join(', ')}.`, denied),
    report.problems.length > 0 && notice(`This may be incomplete: ${report.problems.join('; ')}.`)];
}

function pathList({count: all, first}, unknown) {
  if (!all) return h('span.muted', unknown ? 'unknown' : 'none');
  if (all === 1) return pathLink(first[0]);
  return h('details', h('summary', plural(all, 'path')),
    h('ul', first.map(path => h('li', pathLink(path))), all > first.length && h('li.muted', `and ${count(all - first.length)} more`)));
}

export function sessionsView(main, params, signal) {
  const filter = params.get('filter') ?? '', body = h('div.stack', {id: 'sessions'});
  async function load() {
    show(body, h('div.card', loading()));
    try {
      const report = await get('sessions', {filter}, signal), {sessions, matches, denied} = report;
      const rows = sessions.map(s => [
        h('div.row', h('span.mono', s.id), s.own && badge('console')),
        s.address ? [h('div.mono', s.address), h('div.muted.small', `on ${s.server}`)] : h('span.muted', 'unknown'),
        s.timeoutMs ? `${s.timeoutMs / 1000} s` : '–', pathList(s.ephemerals, denied.dump), pathList(s.watches, denied.wchc)]);
      show(body, notes(report, Object.keys(gives)),
        !rows.length && denied.cons ? h('div.card', state('Sessions cannot be listed', 'The servers do not allow it.')) : card((matches > rows.length ? `${rows.length} of ` : '') + plural(matches, 'session'), h('span.muted.small', `as of ${time(Date.now())}`),
          rows.length ? table(['Session', 'Client', '#Timeout', 'Ephemerals', 'Data watches'], rows) :
            state('No sessions to show', filter ? 'None has that id, address or path.' : 'The servers listed none.')));
    } catch (error) {
      show(body, h('div.card', failure(error)));
    }
  }
  main.append(h('div.row', h('h1.grow', 'Sessions'),
    queryForm('Id, address or path', filter, 'Filter', text => { location.hash = href('sessions', {filter: text.trim()}); }), button('Refresh', load)), body);
  load();
}

function queueCard(path, {queue, total}, addresses) {
  const holders = queue.filter(ticket => ticket.holds).length;
  const rows = queue.map(({name, stat, holds, shared}, i) => [
    h('div.row', holds ? badge('holder', 'good') : badge(`waiting ${i - holders + 1}`), shared && badge('read')),
    stat.owner ? [sessionLink(stat.owner), h('div.muted.small', addresses.get(stat.owner))] : h('span.muted', 'unknown'),
    time(stat.ctime), h('a.mono', {href: href('tree', {path: join(path, name)}), title: visible(name)}, '…' + visible(name.slice(-10)))]);
  return card(visible(path), h('span.muted.small', (total > queue.length ? `first ${queue.length} of ` : '') + `${count(total)} in line`),
    total ? table(['Place', 'Session', 'In line since', 'Node'], rows) : state('Nobody holds it', 'No child of this node is a lock’s ticket.'));
}

export function locksView(main, params, signal, app) {
  const remarks = h('div.stack'), list = h('div.list', loading()), queue = h('div', {id: 'queue'});
  let path, report, addresses = new Map();
  const chosen = () => path ?? report?.locks[0]?.path;
  const reloadQueue = poll(signal, async turn => {
    const lock = chosen();
    if (lock) show(queue, queueCard(lock, await get('lock', {path: lock}, turn), addresses));
    else show(queue, h('div.card', state('No lock is chosen', 'Pick one from the list, or type its path.')));
  }, error => show(queue, h('div.card', failure(error))));

  function draw() {
    reloadQueue();
    if (!report) return;
    show(remarks, notes(report, ['cons', 'dump']), report.allLocks > report.locks.length && notice(`These are the busiest of ${plural(report.allLocks, 'lock')}.`));
    show(list, report.locks.map(lock => h('a', {href: href('locks', {path: lock.path}), 'aria-current': lock.path === chosen()},
      h('span.mono.grow', visible(lock.path)), h('span.muted.small', `${count(lock.tickets)} in line`))),
    !report.locks.length && (report.denied.dump ? state('Locks cannot be listed', 'Type the path of one to see its queue.') : state('No lock is held', 'Take one with zooid lock.')));
  }
  async function load() {
    try {
      report = await get('sessions', {}, signal);
      addresses = new Map(report.sessions.map(s => [s.id, s.address]));
      draw();
    } catch (error) {
      show(list, failure(error));
    }
  }
  main.append(h('div.row', h('h1.grow', 'Locks and elections'),
    queryForm('Path of a lock', params.get('path'), 'Show', text => { location.hash = href('locks', {path: text.trim()}); })),
  remarks, h('div.split', card('Held', button('Refresh', load), list), queue));
  app.onParams = next => { path = next.get('path') || null; draw(); };
  app.onParams(params);
  load();
}
