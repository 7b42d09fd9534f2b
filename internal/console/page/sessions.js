import {unasked} from './admin.js';
import {get} from './api.js';
import {badge, button, card, count, h, href, navigate, needsWords, notice, pathLink, plural, queryForm, show, table, time, visible} from './dom.js';
import {operations, targetsOf} from './operate.js';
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

// held shows the paths that the words gave, and the admin ports' count if that says more.
function held(paths, known, total) {
  if (total == null) return pathList(paths, known);
  if (!paths.count) return total ? count(total) : h('span.muted', 'none');
  return h('div', pathList(paths), total > paths.count && h('div.muted.small', `${count(total)} in all`));
}

function sourceNotes(report) {
  if (report.unlisted) return [notes(report), notice(h('span', h('strong', 'Users, and killing or limiting a session, are unavailable. '), visible(report.unlisted)))];
  if (report.missing.length) return [unasked(report.missing), notes(report)];
  const words = Object.keys(report.denied);
  return [notes({...report, denied: {}}),
    words.length > 0 && h('p.muted.small', `To see and filter by paths too, add ${words.sort().join(' and ')} to 4lw.commands.whitelist on every server.`)];
}

function sessionsCard({sessions, matches, denied, answered, problems, unlisted, missing}, filter, operate) {
  const whole = !unlisted && !missing.length;
  if (!sessions.length && !whole && (!answered.cons || denied.cons || problems.length)) {
    return h('div.card', failed('Could not ask every server', 'No session was found, but there may be some.'));
  }
  if (!sessions.length && filter && (!answered.dump || !answered.wchc || denied.wchc || problems.length)) {
    return h('div.card', failed('Could not search the paths', 'No session has that id or address, but one may have such a path.'));
  }
  const actions = ({id, address, user, own, listed}) => h('div.row', operate.limit(id, targetsOf(address, user)),
    operate.kill({id, client: address, user, own, ephemerals: listed?.ephemerals}));
  const rows = sessions.map(s => {
    const connected = s.listed?.server != null && s.listed;
    return [
      h('div', h('div.row', h('span.mono', s.id), s.own && badge('console')), s.user && h('div.small.wrap', visible(s.user)),
        connected && h('div.muted.small', `since ${time(connected.connected)}`)),
      s.address ? h('div', h('div.mono', s.address), h('div.muted.small', `on ${s.server}`)) : h('span.muted', whole ? 'not connected' : 'unknown'),
      s.timeoutMs ? `${s.timeoutMs / 1000} s` : '–', ...unlisted ? [] : [connected ? count(connected.requests) : '–'],
      held(s.ephemerals, answered.dump, s.listed?.ephemerals),
      held(s.watches, answered.wchc && !denied.wchc && (s.address || !problems.length), connected ? connected.watches : null),
      ...operate ? [actions(s)] : []];
  });
  const titles = ['Session', 'Client', '#Timeout', ...unlisted ? ['Ephemerals', 'Data watches'] : ['#Requests', 'Ephemerals', 'Watches'], ...operate ? [''] : []];
  return card((matches > rows.length ? `${rows.length} of ` : '') + plural(matches, 'session'), h('span.muted.small', `as of ${time(Date.now())}`),
    rows.length ? table(titles, rows) :
      empty('No sessions to show', filter ? 'None has that id, address or path.' : 'The servers listed none.'));
}

export function sessionsView(main, params, signal, app) {
  const filter = params.get('filter') ?? '', body = h('div.stack', {id: 'sessions'});
  const operate = operations(() => restart());
  const {restart} = source(signal, {
    ask: turn => get('sessions', {filter}, turn),
    draw: report => show(body, sourceNotes(report), sessionsCard(report, filter, app.write && !report.unlisted && operate)),
    place: inCard(body), again: report => report.problems.length > 0, costly: true,
  });
  main.append(h('div.row', h('h1.grow', 'Sessions'),
    queryForm('Id, address, user or path', filter, 'Filter', text => navigate(href('sessions', {filter: text.trim()}))), button('Refresh', restart)), operate.outcome, body);
}
