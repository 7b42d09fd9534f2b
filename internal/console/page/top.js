import {clientCell, figure, none, serverPath, unasked} from './admin.js';
import {get} from './api.js';
import {bytes, card, choice, count, h, href, navigate, notice, sessionLink, show, table, visible} from './dom.js';
import {operations, targetsOf} from './operate.js';
import {inCard, source} from './source.js';

const groupings = {session: 'Session', user: 'User', path: 'Path'};

// subject returns what a row of users or paths stands for. A client that has not logged in is
// named ip:ADDRESS, and the lighter descendants of a path are merged as PATH/*.
function subject(by, name) {
  if (by === 'user') return name.startsWith('ip:') ? {kind: 'address', target: name.slice(3)} : {kind: 'user', target: name};
  return {kind: 'path', target: name.replace(/\/\*$/, '') || '/'};
}

export function topView(main, params, signal, app) {
  const by = Object.hasOwn(groupings, params.get('by')) ? params.get('by') : 'session', body = h('div.stack', {id: 'top'});
  const operate = operations(() => refresh());
  const real = ({name}) => !['(others)', '(no path)'].includes(name);
  function who(row) {
    if (!real(row) || by === 'user' || row.name.endsWith('/*')) return h('span.mono.wrap', visible(row.name));
    return by === 'path' ? serverPath(row.name, app) : h('div', sessionLink(row.name), clientCell(row.client, row.user));
  }
  const actions = ({name, client, user}) => h('div.row', by === 'session' ?
    [operate.limit(name, targetsOf(client, user)), operate.kill({id: name, client, user})] : operate.limit(name, [subject(by, name)]));
  function draw({rows, all, total, seconds, missing, moreWatches}) {
    const line = (first, u, last) => [first, figure(u.requests / seconds), figure(u.writes / seconds), bytes(Math.round(u.bytesIn / seconds)),
      bytes(Math.round(u.bytesOut / seconds)), figure(u.serverMs / seconds), count(u.watches), ...app.write ? [last] : []];
    show(body, unasked(missing), moreWatches && notice('There are more watches than are counted here. By session, they are all counted.'),
      card(all > rows.length ? `The heaviest ${rows.length} of ${count(all)}` : 'The heaviest first', h('span.muted.small', `live, over ${seconds} s`),
        rows.length ? table([groupings[by], '#Requests/s', '#Writes/s', '#In/s', '#Out/s', '#Server ms/s', '#Watches', ...app.write ? [''] : []],
          [line(h('strong', 'Total'), total), ...rows.map(row => line(who(row), row, real(row) && actions(row)))]) :
          none(missing, 'No load', 'No client sent a request during the sample.')));
  }
  const {refresh} = source(signal, {ask: turn => get('top', {by}, turn), draw, place: inCard(body), waiting: 'Taking a sample…', live: true});
  main.append(h('div.row', h('h1.grow', 'Top'),
    choice('Group by', Object.values(groupings), groupings[by], chosen => navigate(href('top', {by: chosen.toLowerCase()})))), operate.outcome, body);
}
