// Requests to the console. An error has the HTTP status, or 0 if there was no answer.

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

// poll runs step each second while the page is seen, until signal aborts. The
// function that it returns aborts a step under way, and starts the next at once.
export function poll(signal, step, failed) {
  let timer, current;
  async function run(wanted = true) {
    clearTimeout(timer);
    current?.abort();
    current = new AbortController();
    const turn = AbortSignal.any([signal, current.signal]);
    try {
      if (wanted && !turn.aborted) await step(turn);
    } catch (error) {
      if (!turn.aborted) failed(error);
    }
    if (!turn.aborted) timer = setTimeout(() => run(!document.hidden), 1000);
  }
  run();
  return () => run();
}
