// This module is the page's entry point. It chooses the view, polls the ensemble's health,
// asks for the token and switches the theme.

import {get, poll} from './api.js';
import {badge, h, show} from './dom.js';
import {health, record} from './ensemble.js';
import {loading} from './source.js';
import {views} from './views.js';

const $ = selector => document.querySelector(selector);
const main = $('main'), root = document.documentElement;

// app is the state that the views share. A view may set app.onSample to be called after each
// poll of the ensemble. It may set app.onParams to handle a change of the URL's parameters
// itself, without being rebuilt.
const app = {samples: []};
let shown;

function route() {
  if (!app.samples.length) return;
  const [wanted, query] = location.hash.slice(1).split('?');
  const name = views.has(wanted) ? wanted : 'ensemble', params = new URLSearchParams(query);
  if (shown?.name === name && app.onParams) return app.onParams(params);
  shown?.life.abort();
  shown = {name, life: new AbortController()};
  app.onSample = app.onParams = null;
  for (const link of document.querySelectorAll('header nav a')) {
    link.ariaCurrent = link.hash === '#' + name ? 'page' : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · zooid console`;
  }
  main.replaceChildren();
  views.get(name).open(main, params, shown.life.signal, app);
  if (document.activeElement === document.body) main.focus({preventScroll: true});
}

function askForToken(life) {
  life.abort();
  shown?.life.abort();
  app.samples = [];
  const input = h('input', {type: 'password', required: '', pattern: '\\s*[!-~]+\\s*', autocomplete: 'current-password'});
  const onsubmit = event => {
    event.preventDefault();
    sessionStorage.token = input.value.trim();
    start();
  };
  show($('#health'), badge('Locked'));
  main.replaceChildren(h('form.card.stack.signin', {onsubmit}, h('h1', 'This console needs its token'),
    h('label', h('span.muted', 'From --token-file or ZOOID_CONSOLE_TOKEN'), input),
    sessionStorage.token && h('p.bad', {role: 'alert'}, 'That is not the token.'), h('button.primary', 'Open the console')));
  input.focus();
}

function start() {
  const life = new AbortController();
  shown = null;
  main.replaceChildren(loading());
  app.refresh = poll(life.signal, async signal => {
    const sample = await get('ensemble', {}, signal);
    record(app.samples, sample);
    app.write = sample.write;
    show($('#banner'));
    show($('#health'), badge(...health(sample)));
    show($('#mode'), [sample.chroot && `chroot ${sample.chroot}`, !sample.write && 'Read-only'].filter(Boolean).join(' · '));
    if (shown) app.onSample?.();
    else route();
  }, error => {
    show($('#banner'), error.status !== 401 && `${error.message} What you see may be out of date. Trying again…`);
    show($('#health'), badge('Disconnected', 'bad'));
    if (error.status === 401) askForToken(life);
  });
}

show($('header nav'), [...views].map(([name, {title}]) => h('a', {href: '#' + name}, title)));
if (localStorage.theme) root.dataset.theme = localStorage.theme;
$('#theme').onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = root.dataset.theme = dark ? 'light' : 'dark';
};
addEventListener('keydown', event => {
  if (event.key === '/' && !event.ctrlKey && !event.metaKey && !event.target.closest('input, dialog') && $('[data-query]')) {
    event.preventDefault();
    $('[data-query]').focus();
  }
});
addEventListener('hashchange', route);
start();
