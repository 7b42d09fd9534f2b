import {post} from './api.js';
import {chart} from './chart.js';
import {badge, button, bytes, card, count, h, needsWords, notice, show, table} from './dom.js';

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

function members(sample, act) {
  const dev = Boolean(sample.members[0].process);
  const rows = sample.members.map((m, i) => [
    h('span.mono', dot(i), m.address), role(m),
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

function charts(samples, width) {
  const one = (title, unit, field, digits, least) => {
    const series = samples.at(-1).members.map(({address}) => samples.map(s => at(s, address)).map(m => m && serves(m) ? m[field] : null));
    const latest = series.map((values, i) => h('span.small', dot(i), values.at(-1)?.toLocaleString('en', {maximumFractionDigits: digits}) ?? '–'));
    return h('section.card.pad.chart', h('div.row', h('h2', title), h('span.muted.small.grow', unit), h('span', latest)),
      chart(`${title}, ${unit}`, width, samples.map(s => s.time), series, least));
  };
  return h('div.charts', one('Requests', 'per second', 'rate', 0, 2), one('Latency', 'mean ms since start', 'latencyMs', 2, 0.1),
    one('Sessions', 'connected', 'sessions', 0, 2), one('Size', 'nodes', 'nodes', 0, 2));
}

export function ensembleView(main, params, signal, app) {
  let problem;
  async function act(action, address) {
    problem = await post(`process/${action}`, {address}).then(() => null, error => error.message);
    app.refresh();
  }
  function draw() {
    const sample = app.samples.at(-1), width = main.querySelector('svg')?.clientWidth;
    show(main, tiles(sample), members(sample, act), problem && notice(problem), charts(app.samples, width ?? 300),
      (sample.mntrDenied || sample.consDenied) && needsWords('The size in bytes needs mntr, and telling sessions from probes needs cons.'));
    if (width === undefined) draw(); // the first pass guessed the charts' width; redraw with the real one
  }
  addEventListener('resize', draw, {signal});
  app.onSample = draw;
  draw();
}
