// This module draws what the servers remember: their figures for each interval, and their events.

import {figure, none, unasked} from './admin.js';
import {chartCard} from './chart.js';
import {badge, card, choice, count, h, table, time, visible} from './dom.js';

export const spans = {'5 min': {span: '5m', everyMs: 1000}, '30 min': {span: '30m', everyMs: 5000}, '2 hours': {span: '2h', everyMs: 15_000}};
const percentiles = {p50: 'p50Ms', p99: 'p99Ms', max: 'maxMs'};
const mostEvents = 100;

const eventsOf = servers => servers.flatMap(({server, events}) => (events ?? []).map(event => ({...event, server, at: Date.parse(event.time)}))).sort((a, b) => b.at - a.at);

function eventsCard(events, missing) {
  const rows = events.slice(0, mostEvents).map(e => [time(e.at), String(e.server), badge(e.kind, ['disk', 'damage'].includes(e.kind) ? 'bad' : 'plain'),
    h('span.wrap', visible(e.text), e.repeats > 0 && ` (${e.repeats + 1} times)`)]);
  return h('div', {id: 'events'}, card(events.length > rows.length ? `The newest ${rows.length} of ${count(events.length)} events` : 'Events',
    h('span.muted.small', 'Dashed lines in the charts'),
    rows.length ? table(['Time', 'Server', 'Event', 'Detail'], rows) : none(missing, 'No event', 'The servers recorded none in this time.')));
}

// history draws an answer of the admin ports. The object `chosen` holds the span and the
// percentile, and choose changes them.
export function history({servers, missing}, width, chosen, choose) {
  const events = eventsOf(servers), marks = events.slice(0, mostEvents).map(e => ({at: e.at, text: `${time(e.at)}, server ${e.server}: ${visible(e.text)}`}));
  // A member that could not be asked keeps its place, so that the others keep their colours.
  const members = [...servers, ...missing.map(({server}) => ({server, intervals: []}))].sort((a, b) => a.server - b.server);
  // An interval that has only just begun is too short to give a rate.
  const one = (title, unit, least, value) => chartCard(title, unit, width, least, members.map(({server, intervals}) => ({
    name: `server ${server}`, points: intervals.filter(i => i.seconds >= 1).map(i => [Date.parse(i.time), value(i)])})), figure, marks);
  const latency = (title, field) => one(title, `${chosen.percentile} ms, each 5 s`, 0.1, i => i[field].count ? i[field][percentiles[chosen.percentile]] : null);
  return h('div.stack', {id: 'history'},
    h('div.row', h('div.row.grow.legend', members.map(({server, intervals}, i) =>
      h('span.small', h(`span.dot.series${i % 6}`), `server ${server} `, h('span.muted', intervals.at(-1)?.role ?? 'not asked')))),
    choice('Percentile', Object.keys(percentiles), chosen.percentile, percentile => choose({percentile})),
    choice('Time', Object.keys(spans), chosen.span, span => choose({span}))),
    unasked(missing),
    h('div.charts', one('Requests', 'per second', 2, i => (i.reads.count + i.writes.count) / i.seconds), one('Sessions', 'connected', 2, i => i.sessions),
      latency('Read latency', 'reads'), latency('Write latency', 'writes'), latency('Disk latency', 'fsyncs'), one('Size', 'nodes', 2, i => i.nodes)),
    eventsCard(events, missing));
}
