// This module is how every view gets its data. A part of the page is loading, has failed, or
// shows an answer. Only an answer can be empty, so "could not ask" never reads as "none".

import {poll} from './api.js';
import {h, show, visible} from './dom.js';

const state = (kind, title, detail) => h('div.state', {'data-state': kind, role: 'status'}, title && h('strong', title), h('span', detail));
export const loading = (text = 'Loading…') => state('loading', null, text);
export const empty = (title, ...detail) => state('empty', title, detail);
export const failed = (title, ...detail) => state('failed', title, detail);

const passes = error => [0, 429, 502, 503, 504].includes(error.status);

function failure(error) {
  const [title, advice] = {
    403: ['Permission denied', 'The console has only the rights of its credentials; see --digest-file in zooid console --help.'],
    404: ['No such node', 'It may have been deleted.'],
    501: ['Unavailable', 'Ensemble, Tree, Sessions, Locks and Sizes work without the admin ports.'],
    503: ['Could not ask', 'The Ensemble view shows what to check. The console keeps trying.'],
  }[error.status] ?? (passes(error) ? ['Could not ask', 'The page keeps trying.'] : ['That did not work']);
  return failed(title, visible(error.message), advice && [h('br'), advice]);
}

// inCard returns a function that shows a state as the only card in element.
export const inCard = element => content => show(element, h('div.card', content));

// source keeps a part of the page filled until signal is aborted.
//
//   ask(signal)    fetches an answer.
//   draw(answer)   shows it.
//   place(state)   shows that the part is loading or has failed, in place of any older answer.
//                  After a failure it also gets the error.
//   again(answer)  says whether to ask again. A failure that may pass is always asked again.
//   live           asks again whatever happens.
//   costly         keeps the servers idle for four times as long as the last answer took.
//   everyMs        is the least pause between two questions.
//
// It returns two functions: refresh asks now, and restart also takes the old answer away.
export function source(signal, {ask, draw, place, waiting, live = false, costly = false, everyMs = 1000, again = () => false}) {
  let repeat = true;
  place(loading(waiting));
  const refresh = poll(signal, async turn => {
    const answer = await ask(turn);
    if (turn.aborted) return;
    repeat = again(answer);
    draw(answer);
  }, error => {
    if (error.status === undefined) reportError(error); // a bug in the page, and not a failed request
    repeat = passes(error);
    place(failure(error), error);
  }, took => live || repeat ? Math.max(everyMs, costly ? Math.min(4 * took, 10_000) : 0) : null);
  return {refresh, restart() { place(loading(waiting)); refresh(); }};
}
