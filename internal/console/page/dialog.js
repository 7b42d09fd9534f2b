// This module has the dialog in which every change is made. It stays open until the outcome
// of a change is known, and does not drop typed text without asking.

import {button, h, show, visible} from './dom.js';

// A Question is thrown by a dialog's action to show something before the change is made. The
// main button then has the label verb, and runs the action `next`. An edit withdraws the question.
export class Question {
  constructor(content, verb, next) { Object.assign(this, {content, verb, next}); }
}

// ask opens a dialog whose main button runs act. Once that succeeds, it closes and calls done.
export function ask(title, fields, verb, act, done) {
  const message = h('div.stack.wrap', {role: 'alert'}), submit = h('button.primary', verb), cancel = button('Cancel', leave), life = new AbortController();
  const form = h('form.stack', {onsubmit, oninput: () => say()}, h('h1.wrap', visible(title)), fields, message, h('div.row', h('span.grow'), cancel, submit));
  const dialog = h('dialog', {'aria-label': title, onclose: close, oncancel: dismiss}, form);
  const inputs = [...form.querySelectorAll('input, textarea')], initial = inputs.map(input => input.value);
  const edited = () => inputs.some((input, i) => input.value !== initial[i]);
  let busy = false, action = act;

  function say(content, label = verb, next = act) {
    message.replaceChildren();
    show(message, content);
    show(submit, label);
    action = next;
  }

  function setBusy(value) {
    busy = value;
    submit.ariaDisabled = cancel.ariaDisabled = String(value);
    for (const input of inputs) input.readOnly = value;
    for (const select of form.querySelectorAll('select')) select.disabled = value;
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const chosen = action;
    setBusy(true);
    say(h('p.muted', 'Waiting for the servers… A change cannot be called back once it is sent.'), submit.textContent);
    try {
      await chosen();
    } catch (error) {
      if (error instanceof Question) say(error.content, error.verb, error.next);
      else say(h('p.bad', visible(error.message)));
      return setBusy(false);
    }
    close();
    done();
  }

  function close() {
    life.abort();
    dialog.close();
    dialog.remove();
  }

  function leave() {
    if (busy) return;
    if (!edited()) return close();
    const keep = button('Keep editing', () => { say(); inputs[0].focus(); });
    say(h('div.row', h('span.warn.grow', 'Discard what you typed?'), keep, button('Discard', close, {tone: 'danger'})));
    keep.focus();
  }

  function dismiss(event) {
    event.preventDefault();
    leave();
  }

  // A browser lets a page refuse the cancel event only once in a row, so Esc is caught as a key.
  addEventListener('keydown', event => {
    if (event.key === 'Escape' && !event.isComposing) dismiss(event);
    else if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  }, {signal: life.signal});
  addEventListener('beforeunload', event => { if (busy || edited()) event.preventDefault(); }, {signal: life.signal});
  document.body.append(dialog);
  dialog.showModal();
}
