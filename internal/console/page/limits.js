import {none, unasked} from './admin.js';
import {get} from './api.js';
import {badge, card, count, h, show, table, visible} from './dom.js';
import {operations} from './operate.js';
import {inCard, source} from './source.js';

export function limitsView(main, params, signal, app) {
  const body = h('div.stack', {id: 'limits'}), operate = operations(() => refresh());
  const rate = n => n ? n.toLocaleString('en', {maximumFractionDigits: 6}) : '–';
  const row = limit => [limit.kind, h('div.row', h('span.mono.wrap', visible(limit.target)), limit.ban && badge('banned', 'bad')),
    rate(limit.requests), rate(limit.bytes), count(limit.delayed), ...app.write ? [operate.lift(limit)] : []];
  const draw = ({limits, missing}) => show(body, unasked(missing), card('In force', h('span.muted.small', 'A rate is for each server'),
    limits.length ? table(['Kind', 'Target', '#Requests/s', '#Bytes/s', '#Requests delayed', ...app.write ? [''] : []], limits.map(row)) :
      none(missing, 'No limit is set', app.write ? 'Set one here, or from a row of Top or Sessions.' : 'To set one here, start the console with --write.')));
  const {refresh} = source(signal, {ask: turn => get('limits', {}, turn), draw, place: inCard(body), live: true});
  main.append(h('div.row', h('h1.grow', 'Limits'), app.write && operate.anyLimit()), operate.outcome, body);
}
