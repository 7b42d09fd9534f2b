import {get} from './api.js';
import {badge, button, card, count, h, href, navigate, needsWords, notice, pathLink, plural, queryForm, show, table, time} from './dom.js';
import {empty, failed, inCard, source} from './source.js';

const gives = {cons: 'addresses', dump: 'ephemerals and locks', wchc: 'watches'};

// notes returns the notices that say why a report may be incomplete: a server does not allow
// a four-letter word, or did not answer.
export function notes({denied, problems}) {
  const words = Object.keys(denied), servers = new Set(Object.values(denied).flat());
  return [
    words.length > 0 && needsWords(`Not allowed by ${[...servers].join(', ')}: ${words.map(word => `${word} (${gives[word]})`).join(', ')}.`),
    problems.length > 0 && notice(`This may be incomplete: ${problems.join('; ')}.`)];
}

// pathList shows the paths that match the filter, and folds the others away.
function pathList({count: all, first, matching}, known) {
  if (!all) return h('span.muted', known ? 'none' : 'unknown');
  const open = first.slice(0, all === 1 ? 1 : matching), folded = first.slice(open.length);
  return h('div', open.map(path => h('div', pathLink(path))), all > open.length &&
    h('details', h('summary', plural(all - open.length, open.length ? 'other path' : 'path')),
      h('ul', folded.map(path => h('li', pathLink(path))), all > first.length && h('li.muted', `and ${count(all - first.length)} more`))));
}

function sessionsCard({sessions, matches, denied, answered, problems}, filter) {
  if (!sessions.length && (!answered.cons || denied.cons || problems.length)) {
    return h('div.card', failed('Could not ask every server', 'No session was found, but there may be some.'));
  }
  const rows = sessions.map(s => [
    h('div.row', h('span.mono', s.id), s.own && badge('console')),
    s.address ? h('div', h('div.mono', s.address), h('div.muted.small', `on ${s.server}`)) : h('span.muted', 'unknown'),
    s.timeoutMs ? `${s.timeoutMs / 1000} s` : '–', pathList(s.ephemerals, answered.dump),
    pathList(s.watches, answered.wchc && !denied.wchc && (s.address || !problems.length))]);
  return card((matches > rows.length ? `${rows.length} of ` : '') + plural(matches, 'session'), h('span.muted.small', `as of ${time(Date.now())}`),
    rows.length ? table(['Session', 'Client', '#Timeout', 'Ephemerals', 'Data watches'], rows) :
      empty('No sessions to show', filter ? 'None has that id, address or path.' : 'The servers listed none.'));
}

export function sessionsView(main, params, signal) {
  const filter = params.get('filter') ?? '', body = h('div.stack', {id: 'sessions'});
  const {restart} = source(signal, {
    ask: turn => get('sessions', {filter}, turn),
    draw: report => show(body, notes(report), sessionsCard(report, filter)),
    place: inCard(body), again: report => report.problems.length > 0, costly: true,
  });
  main.append(h('div.row', h('h1.grow', 'Sessions'),
    queryForm('Id, address or path', filter, 'Filter', text => navigate(href('sessions', {filter: text.trim()}))), button('Refresh', restart)), body);
}
