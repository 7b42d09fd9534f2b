// This module has the dialogs that change a node. A dialog sends the version that the user
// has seen, so it cannot overwrite someone else's change unasked.

import {get, post} from './api.js';
import {ask, Question} from './dialog.js';
import {button, h, join, parentOf, plural, show} from './dom.js';
import {asJSON, asText, editable, fromBase64, toBase64} from './value.js';

const area = (text, rows) => h('textarea', {rows}, text);
const field = (label, input) => h('label', h('span.muted.small', label), input);
const warning = text => h('p.warn', text);
const aclText = acl => acl.map(entry => `${entry.scheme}:${entry.id}:${entry.perms}`).join('\n');
const aclLabel = 'ACL: one scheme:id:permissions on each line, with permissions from cdrwa. For a password, write digest:user:password:cdrwa, and you are offered its hash.';
const changed = 'Someone changed this node after you opened it, so nothing was written.';

// reread fetches a node after a conflict.
const reread = path => get('node', {path}).catch(error => { throw new Error(`${changed} ${error.message}`); });

// overwriting runs write on the node as the user saw it. After a conflict, it shows what
// describe makes of the node as it is now, and offers to write over that.
async function overwriting(path, node, write, describe) {
  try {
    await write(node.stat);
  } catch (error) {
    if (error.status !== 409) throw error;
    const now = await reread(path);
    throw new Question([warning(`${changed} Yours is above, and this is there now:`), h('pre.pad.card.wrap', {id: 'theirs', tabindex: 0}, describe(now))],
      'Overwrite', () => overwriting(path, now, write, describe));
  }
}

// reviewed runs save, unless the ACL in input draws a warning. Then it asks first.
async function reviewed(input, verb, save) {
  const {warnings, hashed} = await post('acl/review', {acl: input.value}).catch(error => {
    throw error.status === 0 ? new Error('The console does not answer. Nothing was written.') : error;
  });
  if (!warnings.length) return save();
  const hash = () => {
    input.value = aclText(hashed);
    input.focus();
    input.dispatchEvent(new Event('input', {bubbles: true}));
  };
  throw new Question([warnings.map(warning), hashed && h('div', button('Hash the passwords', hash))], `${verb} anyway`, save);
}

export function editValue(path, node, done) {
  const {label, text, parse} = editable(node.data), input = area(text, 10);
  const write = ({czxid, version}) => post('node/set', {path, czxid, version, data: toBase64(parse(input.value))});
  const describe = now => now.denied ? '(The console may not read it.)' : editable(fromBase64(now.data)).text;
  const save = () => overwriting(path, node, write, describe);
  ask(`Edit ${path}`, field(`${label}. It is saved only if the node is still at version ${node.stat.version}.`, input), 'Save', () => {
    if (/^[[{]/.test(asJSON(asText(node.data)) ?? '') && asJSON(asText(parse(input.value))) === null) {
      throw new Question(warning('The value was JSON, and this is not valid JSON.'), 'Save anyway', save);
    }
    return save();
  }, done);
}

export function editACL(path, node, done) {
  const input = area(aclText(node.acl), 5);
  const write = ({czxid, aversion}) => post('node/acl', {path, czxid, version: aversion, acl: input.value});
  ask(`ACL of ${path}`, field(aclLabel, input), 'Save', () => reviewed(input, 'Save', () => overwriting(path, node, write, now => aclText(now.acl))), done);
}

// addChild opens the dialog that creates a child. The ACL field starts as the parent's ACL,
// so that a protected subtree stays protected by default.
export function addChild(parent, node, moveTo) {
  const name = h('input', {required: ''}), value = area('', 6), acl = area(aclText(node.acl), 2);
  const path = () => join(parent, name.value.trim().replace(/^\/+|\/+$/g, ''));
  const create = () => post('node/create', {path: path(), data: toBase64(new TextEncoder().encode(value.value)), acl: acl.value});
  ask(`New child of ${parent}`, [field('Name, or a path such as app/config/db. Missing parents get the same ACL.', name), field('Value', value), field(aclLabel, acl)],
    'Create', () => reviewed(acl, 'Create', create), () => moveTo(path(), parentOf(path())));
}

export function remove(path, node, moveTo) {
  const extent = h('p', node.stat.children ? 'Counting the nodes…' : 'This deletes 1 node.');
  let {stat} = node, nodes = stat.children ? null : 1;
  async function count() {
    nodes = stat.children ? await get('count', {path}) : 1;
    show(extent, `This deletes ${plural(nodes, 'node')}${nodes > 1 ? ': this one and all below it' : ''}.`);
  }
  const counted = () => count().catch(error => show(extent, `Could not count the nodes. ${error.message}`));
  async function act() {
    // The user must have seen a count before anything is deleted.
    if (nodes === null) {
      await counted();
      throw new Question(warning('Nothing was deleted yet. Check the number of nodes first.'), 'Delete', act);
    }
    try {
      await post(nodes > 1 ? 'subtree/delete' : 'node/delete', {path, czxid: stat.czxid, version: stat.version, nodes});
    } catch (error) {
      if (error.status !== 409) throw error;
      ({stat} = await reread(path));
      nodes = null;
      await counted();
      throw new Question(warning('The node or its subtree changed after you opened it, so nothing was deleted.'), 'Delete anyway', act);
    }
  }
  ask(`Delete ${path}?`, [extent, h('p.muted', 'This cannot be undone.')], 'Delete', act, () => moveTo(parentOf(path), parentOf(path)));
  if (nodes === null) counted();
}
