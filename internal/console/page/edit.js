// This module has the dialogs that change a node. A dialog sends the version that the node
// had when the dialog opened, so it cannot overwrite someone else's change.

import {post} from './api.js';
import {button, h, href, join, parentOf, show, visible} from './dom.js';
import {editable, toBase64} from './value.js';

const conflict = 'Someone changed this node after you opened it, so nothing was written. Copy what you want to keep, cancel, and look at the node again.';

function ask(title, fields, verb, act) {
  const problem = h('p.bad.wrap', {role: 'alert', hidden: ''});
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await act();
      dialog.close();
    } catch (error) {
      problem.hidden = false;
      show(problem, error.status === 409 ? conflict : error.message);
    }
    busy = false;
  }
  const onkeydown = event => { if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit(); };
  const dialog = h('dialog', {'aria-label': title, onclose: () => dialog.remove()},
    h('form.stack', {onsubmit, onkeydown}, h('h1.wrap', visible(title)), fields, problem,
      h('div.row', h('span.grow'), button('Cancel', () => dialog.close()), h('button.primary', verb))));
  document.body.append(dialog);
  dialog.showModal();
}

const area = (text, rows) => h('textarea', {rows, spellcheck: 'false'}, text);
const field = (label, input) => h('label', h('span.muted.small', label), input);
const aclText = acl => acl.map(entry => `${entry.scheme}:${entry.id}:${entry.perms}`).join('\n');
const aclLabel = 'ACL: one scheme:id:permissions on each line, with permissions from cdrwa';

export function editValue(path, {stat: {czxid, version}, data}, done) {
  const {label, text, parse} = editable(data), input = area(text, 14);
  ask(`Edit ${path}`, field(`${label}. It is saved only if the node is still at version ${version}.`, input), 'Save',
    () => post('node/set', {path, czxid, version, data: toBase64(parse(input.value))}).then(done));
}

export function editACL(path, {stat: {czxid, aversion}, acl}, done) {
  const input = area(aclText(acl), 5);
  ask(`ACL of ${path}`, field(aclLabel, input), 'Save', () => post('node/acl', {path, czxid, version: aversion, acl: input.value}).then(done));
}

// addChild opens the dialog that creates a child. The ACL field starts as the parent's ACL,
// so that a protected subtree stays protected by default.
export function addChild(parent, node) {
  const name = h('input', {required: '', spellcheck: 'false'}), value = area('', 6), acl = area(aclText(node.acl), 2);
  ask(`New child of ${parent}`, [field('Name', name), field('Value', value), field(aclLabel, acl)], 'Create', async () => {
    const path = join(parent, name.value.trim());
    await post('node/create', {path, data: toBase64(new TextEncoder().encode(value.value)), acl: acl.value});
    location.hash = href('tree', {path});
  });
}

export function remove(path, {stat: {czxid, version}}) {
  ask(`Delete ${path}?`, h('p.muted', 'This cannot be undone.'), 'Delete', async () => {
    await post('node/delete', {path, czxid, version});
    location.hash = href('tree', {path: parentOf(path)});
  });
}
