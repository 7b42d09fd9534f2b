import {get, post} from './api.js';
import {chartCard} from './chart.js';
import {badge, button, bytes, card, count, h, needsWords, notice, show, table, visible} from './dom.js';
import {history, spans} from './history.js';
import {loading, source} from './source.js';

const keptMs = 300_000;
const serves = member => Boolean(member.zxid);
const at = (sample, address) => sample?.members.find(m => m.address === address);
const sum = (members, field) => members.reduce((total, m) => total + (m[field] ?? 0), 0);
const leaderOf = sample => sample.members.find(m => (m.role === 'leader' || m.role === 'standalone') && !m.lag);

// record appends a sample and drops samples older than keptMs. It also computes each
// member's rate of requests since the previous sample.
export function record(samples, sample) {
  const last = samples.at(-1);
  if (last?.time === sample.time) samples.pop();
  const before = samples.at(-1);
  sample.members.forEach(member => {
    const old = at(before, member.address);
    if (old && serves(old) && member.received >= old.received) member.rate = (member.received - old.received) * 1000 / (sample.time - before.time);
  });
  samples.push(sample);
  while (samples[0].time < sample.time - keptMs) samples.shift();
}

// health returns the verdict, which is that of zooid status, as a label and a CSS class.
export const health = sample => [sample.health, {'Healthy': 'good', 'Degraded': 'warn', 'Partly unknown': 'warn'}[sample.health] ?? 'bad'];

function tiles(sample) {
  const tile = (title, value, detail, tone = 'plain') => h('div.card.pad.tile', {id: title.toLowerCase() + '-tile'},
    h('span.muted.small', title), h(`strong.${tone}`, value), h('span.muted.small', detail));
  const up = sample.members.filter(serves), leader = leaderOf(sample), [verdict, tone] = health(sample), unasked = 'could not ask';
  return h('div.tiles',
    tile('Ensemble', verdict, `${sample.votersUp} of ${sample.voters} voters serve and have caught up`, tone),
    tile('Leader', leader?.address ?? 'None seen', leader?.role === 'leader' ? `epoch ${BigInt(leader.zxid) >> 32n}` : leader?.role ?? 'among the servers below'),
    tile('Requests', up.some(m => m.rate != null) ? `${count(Math.round(sum(up, 'rate')))} a second` : '–',
      up.length ? `${count(sum(up, 'received'))} in total since the servers started` : unasked),
    tile('Sessions', up.length ? count(sum(up, 'sessions')) : '–',
      !up.length ? unasked : up.every(m => m.counted) ? 'connected, besides the console' : 'connections, which include probes'),
    tile('Nodes', up.length ? count((leader ?? up[0]).nodes) : '–', sample.bytes == null ? 'size unknown' : `${bytes(sample.bytes)} of paths and data`));
}

function role(member) {
  if (member.process && member.process !== 'running') return badge(member.process, member.process === 'paused' ? 'warn' : 'bad');
  return badge(member.role, {leader: 'good', standalone: 'good', unreachable: 'bad', 'not serving': 'warn', 'read-only': 'warn'}[member.role]);
}

function controls({address, process}, act) {
  const control = (label, options) => button(label, () => act(label.toLowerCase(), address), {name: `${label} ${address}`, ...options});
  const disabled = process === 'stopped';
  return h('div.row', control('Kill', {tone: 'danger', disabled}), control(process === 'paused' ? 'Resume' : 'Pause', {disabled}), control('Restart'));
}

const dot = i => h(`span.dot.series${i % 6}`);

function members(sample, act, dotted) {
  const dev = Boolean(sample.members[0].process);
  const rows = sample.members.map((m, i) => [
    h('span.mono', dotted && dot(i), m.address), role(m),
    h('span.muted', serves(m) ? `${m.kind === 'apache' ? 'Apache' : m.kind} ${m.version}` : '–'),
    h('span.mono', m.zxid ?? '–'),
    serves(m) && leaderOf(sample) ? h(m.lag ? 'span.warn' : 'span', count(m.lag)) : '–',
    serves(m) ? count(m.sessions) : '–',
    ...dev ? [m.process && controls(m, act)] : []]);
  const remark = (tone, ...text) => h(`p.foot.small.wrap.${tone}`, text);
  const errors = [
    sample.members.map(m => [
      m.error && !m.process && remark('bad', `${m.address}: ${m.hint}. The console keeps trying.`, h('details.muted', h('summary', 'The error'), m.error)),
      m.notReady && remark('warn', `${m.address} is not ready: ${m.notReady}`)]),
    sample.warnings.map(warning => remark('warn', `Warning: ${warning}.`)),
    sample.members.some(m => m.kind === 'apache') && remark('muted', 'Unavailable on Apache ZooKeeper: whether a server is ready, so a full disk does not show here.'),
    sample.quorum && remark('muted', sample.safeToStop ? 'One more server may be stopped.' : 'Do not stop another server.')];
  return h('div', {id: 'members'}, card('Members', dev && h('span.muted.small', 'Kill the leader to watch a failover'),
    table(['Server', 'Role', 'Version', 'Last zxid', '#Lag', '#Sessions', ...dev ? ['Process'] : []], rows), errors));
}

// polledCharts draws what the page has seen itself, for servers that give no history.
function polledCharts(samples, width) {
  const one = (title, unit, field, digits, least) => chartCard(title, unit, width, least, samples.at(-1).members.map(({address}) => ({
    name: address, points: samples.map(s => [s.time, serves(at(s, address) ?? {}) ? at(s, address)[field] : null]),
  })), value => value.toLocaleString('en', {maximumFractionDigits: digits}));
  return h('div.charts', {id: 'polled'}, one('Requests', 'per second', 'rate', 0, 2), one('Latency', 'mean ms since start', 'latencyMs', 2, 0.1),
    one('Sessions', 'connected', 'sessions', 0, 2), one('Size', 'nodes', 'nodes', 0, 2));
}

export function ensembleView(main, params, signal, app) {
  const chosen = {span: '5 min', percentile: 'p99'};
  // `kept` is the servers' history, and `unkept` says why there is none. Neither is set while it loads.
  let problem, kept, unkept, asking;
  function askHistory() {
    asking?.abort();
    asking = new AbortController();
    const {span, everyMs} = spans[chosen.span];
    source(AbortSignal.any([signal, asking.signal]), {
      ask: turn => get('history', {span}, turn), live: true, everyMs,
      draw: answer => { kept = answer; unkept = null; draw(); },
      place: (state, error) => { if (error) { kept = null; unkept = error.message; draw(); } },
    });
  }
  function choose(change) {
    Object.assign(chosen, change);
    if (change.span) askHistory();
    draw();
  }
  async function act(action, address) {
    problem = await post(`process/${action}`, {address}).then(() => null, error => error.message);
    app.refresh();
  }
  function draw() {
    const sample = app.samples.at(-1), width = main.querySelector('svg')?.clientWidth;
    const polled = Boolean(unkept) || kept?.servers.length < sample.members.filter(serves).length;
    show(main, tiles(sample), members(sample, act, polled), problem && notice(problem),
      kept ? history(kept, width ?? 300, chosen, choose) : !unkept && h('div.card', loading("Loading the servers' history…")),
      polled && notice(unkept && h('span', h('strong', 'History, percentiles and events are unavailable. '), visible(unkept)),
        h('span', 'The charts below come from polling, begin when this page was opened, and have the colours of the list of members.')),
      polled && polledCharts(app.samples, width ?? 300),
      (sample.mntrDenied || sample.consDenied) && needsWords('The size in bytes needs mntr, and telling sessions from probes needs cons.'));
    if (width === undefined && (kept || polled)) draw(); // the first pass guessed the charts' width; redraw with the real one
  }
  addEventListener('resize', draw, {signal});
  app.onSample = draw;
  askHistory();
  draw();
}
