// This module has the dialogs that kill a session, and that set and lift a limit.

import {post} from './api.js';
import {ask, Question} from './dialog.js';
import {button, h, show, visible} from './dom.js';

const field = (label, input) => h('label', h('span.muted.small', label), input);
const select = (name, options) => h('select', {name}, options.map(([value, text]) => h('option', {value}, text)));
const named = ({kind, target}) => `${kind} ${visible(target)}`;
const hostOf = client => client.slice(0, client.lastIndexOf(':')).replace(/^\[|\]$/g, '');

// targetsOf returns whom a limit for a session's client can name.
export const targetsOf = (client, user) => [user && {kind: 'user', target: user}, client && {kind: 'address', target: hostOf(client)}].filter(Boolean);

function killSession({id, client, user, ephemerals, own}, done) {
  ask(`Kill session ${id}?`, [
    h('p.wrap', client ? `Its client is ${client}${user ? `, logged in as ${visible(user)}` : ''}.` : 'Its client is not known.', own && ' This is the console, which will open a new session.'),
    h('p.warn', `The session ends as if it had expired. Its ephemeral nodes${ephemerals == null ? '' : ` (${ephemerals})`} go at once, and with them its locks, while its client may still be acting on them.`),
    h('p', 'This cannot be undone. Most clients then open a new session; a ban keeps one out.')],
  'Kill the session', () => post('session/kill', {id}), () => done(`Session ${id} has ended.`));
}

function rateIn(input, what) {
  const rate = Number(input.value);
  if (!Number.isFinite(rate) || rate < 0) throw new Error(`The rate of ${what} must be a number, such as 100. Nothing was changed.`);
  return rate;
}

function effect(limit) {
  const rates = [limit.requests && `${limit.requests} requests`, limit.bytes && `${limit.bytes} bytes`].filter(Boolean).join(' and ');
  return [
    rates && `On each server, all requests for ${named(limit)}${limit.kind === 'path' ? ' and below it' : ''} will share ${rates} a second. A client that exceeds this waits, and keeps its session.`,
    limit.ban && `New connections of ${named(limit)} will be refused. Present ones stay until they close or you kill their sessions.`,
    'This replaces any limit or ban for the same target, applies to the console too if it matches, and stays until it is lifted.',
  ].filter(Boolean).map(text => h('p.warn', text));
}

// setLimit offers a choice of targets. Without any, the user types one.
function setLimit(targets, done) {
  const input = name => h('input', {name, inputmode: name === 'target' ? null : 'decimal'});
  const whom = select('whom', targets.length ? targets.map((target, i) => [i, named(target)]) :
    [['user', 'A user'], ['address', 'An IP address or a network'], ['path', 'A path, and all below it']]);
  const target = input('target'), requests = input('requests'), bytes = input('bytes');
  const ban = select('ban', [['', 'Accept them'], ['ban', 'Refuse them: a ban']]);
  let report;
  ask('Set a limit or a ban', [
    field('For', whom), !targets.length && field('Its name, address or whole path', target),
    field('Requests a second; empty for no limit', requests), field('Bytes a second; empty for no limit', bytes),
    targets[0]?.kind !== 'path' && field('New connections', ban)], 'Review', () => {
    const limit = {...targets[whom.value] ?? {kind: whom.value, target: target.value.trim()},
      requests: rateIn(requests, 'requests'), bytes: rateIn(bytes, 'bytes'), ban: Boolean(ban.value)};
    if (!limit.target) throw new Error('Say whom the limit is for. Nothing was changed.');
    if (!limit.requests && !limit.bytes && !limit.ban) throw new Error('Give a rate, or choose a ban. Nothing was changed.');
    throw new Question(effect(limit), limit.ban ? 'Set the ban' : 'Set the limit', async () => {
      const doubtful = await post('limit/set', limit);
      report = [`The ${limit.ban ? 'ban' : 'limit'} for ${named(limit)} is set.`, ...doubtful.map(m => `Server ${m.server} may not apply it: ${visible(m.error)}.`)].join(' ');
    });
  }, () => done(report));
}

function liftLimit(limit, done) {
  const what = `${limit.ban ? 'ban' : 'limit'} for ${named(limit)}`;
  ask(`Lift the ${what}?`, h('p.warn', 'It ends on every server, at once. Clients that it has held back may then connect and send at full speed, unless another limit matches them.'),
    'Lift it', () => post('limit/lift', {kind: limit.kind, target: limit.target}), () => done(`The ${what} is lifted.`));
}

// operations returns a view's buttons, and the element `outcome` that reports a change that was
// made. It calls changed after each.
export function operations(changed) {
  const outcome = h('div.stack', {id: 'outcome', role: 'status'});
  function done(text) {
    show(outcome, h('p.card.pad.wrap.good', text));
    outcome.scrollIntoView({block: 'nearest'});
    changed();
  }
  return {
    outcome,
    kill: session => button('Kill', () => killSession(session, done), {tone: 'danger', name: `Kill ${session.id}`}),
    limit: (name, targets) => targets.length > 0 && button('Limit', () => setLimit(targets, done), {name: `Limit ${visible(name)}`}),
    anyLimit: () => button('Set a limit', () => setLimit([], done)),
    lift: limit => button('Lift', () => liftLimit(limit, done), {name: `Lift ${named(limit)}`}),
  };
}
