import {clientCell, figure, none, serverPath, unasked} from './admin.js';
import {get} from './api.js';
import {button, card, choice, h, href, navigate, plural, sessionLink, show, table, time} from './dom.js';
import {inCard, source} from './source.js';

const meanings = {
  'queue': "on the client's own server, behind other requests",
  'disk': 'until the leader had the write on its disk',
  'follower N': "then until that follower's acknowledgement made a quorum",
  'quorum': 'until a quorum had confirmed the leader, for a sync',
  'leader': 'on the way to the leader and back, or in its queue',
  'no quorum': 'while the server could not answer, as in an election',
  'unread': 'while the client had not read its earlier replies',
};

export function slowView(main, params, signal, app) {
  const order = params.get('order') === 'slowest' ? 'slowest' : 'newest', body = h('div.stack', {id: 'slow'});
  const row = r => [
    h('div', time(r.time), h('div.muted.small', `on server ${r.server}`)), h('strong', `${figure(r.tookMs)} ms`),
    r.where.map(({name, ms}, i) => h(i ? 'div.muted' : 'div', `${name}: ${figure(ms)} ms`)),
    h('div', h('div', r.op), r.path && serverPath(r.path, app)), h('div', sessionLink(r.session), clientCell(r.client, r.user))];
  const draw = ({requests, all, missing}) => show(body, unasked(missing),
    card((all > requests.length ? `The ${order} ${requests.length} of ` : '') + (all ? plural(all, 'slow request') : 'Slow requests'), h('span.muted.small', `as of ${time(Date.now())}`),
      all ? table(['Time', '#Took', 'Where the time went', 'Request', 'Session'], requests.map(row)) :
        none(missing, 'No slow request', 'No server has recorded one since its start. A request is slow from zooid.slowRequest on, which is 100 ms by default.')),
    all > 0 && card('The phases', null, h('dl.pad', Object.entries(meanings).map(([name, meaning]) => h('div', h('dt', name), h('dd', meaning))))));
  const {restart} = source(signal, {ask: turn => get('slow', {order}, turn), draw, place: inCard(body)});
  main.append(h('div.row', h('h1.grow', 'Slow requests'),
    choice('Order', ['Newest', 'Slowest'], order === 'slowest' ? 'Slowest' : 'Newest', chosen => navigate(href('slow', {order: chosen.toLowerCase()}))),
    button('Refresh', restart)), body);
}
