// This module sends requests to the console's API. A thrown error has a status property: the
// HTTP status, or 0 if the console did not answer.

const timeoutMs = 30_000;

async function call(url, signal, options) {
  const headers = {'Content-Type': 'application/json'};
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  let response, body;
  try {
    response = await fetch(url, {...options, headers, signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)].filter(Boolean))});
    body = await response.json();
  } catch {
    throw Object.assign(new Error('The console does not answer.' + (options ? ' The change may have been made.' : '')), {status: 0});
  }
  if (!response.ok) throw Object.assign(new Error(body.error), {status: response.status});
  return body;
}

export const get = (route, params, signal) => call(`api/${route}?${new URLSearchParams(params)}`, signal);
export const post = (route, body) => call(`api/${route}`, null, {method: 'POST', body: JSON.stringify(body)});

// poll runs step again and again while the page is visible, until signal is aborted. After a
// step that took so many ms, it waits for pause(ms), or stops if that is null. It returns a
// function that aborts any step in progress and starts the next one at once.
export function poll(signal, step, failed, pause = () => 1000) {
  let timer, current;
  async function run(wanted = true) {
    clearTimeout(timer);
    current?.abort();
    current = new AbortController();
    const turn = AbortSignal.any([signal, current.signal]), began = performance.now();
    try {
      if (wanted && !turn.aborted) await step(turn);
    } catch (error) {
      if (!turn.aborted) failed(error);
    }
    const wait = turn.aborted ? null : pause(performance.now() - began);
    if (wait !== null) timer = setTimeout(() => run(!document.hidden), wait);
  }
  run();
  return () => run();
}
