// This module draws the right half of the Tree view: one node's value, stat and ACL.

import {badge, button, bytes, card, choice, count, h, notice, sessionLink, table, time, visible} from './dom.js';
import {addChild, editACL, editValue, remove} from './edit.js';
import {empty, failed} from './source.js';
import {asHex, asJSON, asText} from './value.js';

const permissions = {c: 'create', d: 'delete', r: 'read', w: 'write', a: 'admin'};

function valueCard(path, node, {write, format, setFormat, changed}) {
  if (node.denied) return card('Value', null, failed('Permission denied', 'The ACL does not let the console read this value.'));
  const text = asText(node.data), json = asJSON(text), cut = node.data.length < node.stat.bytes;
  format ??= text === null ? 'Hex' : json && /^[[{]/.test(json) ? 'JSON' : 'Text';
  const shown = format === 'Hex' ? asHex(node.data) : format === 'JSON' ? json : text;
  let body = h(format === 'Hex' ? 'pre.pad' : 'pre.pad.wrap', {tabindex: 0, id: 'value'}, shown);
  if (!node.data.length) body = empty('Empty', 'This node holds no data.');
  else if (shown === null) body = empty(format === 'JSON' ? 'Not JSON' : 'Not text', 'Hex shows any value.');
  return [
    cut && notice(`Only the first ${bytes(node.data.length)} is shown, and it cannot be edited here. Use zooid get and zooid set.`),
    card('Value', [choice('Format', ['Text', 'JSON', 'Hex'], format, setFormat),
      write && !cut && button('Edit', () => editValue(path, node, changed), {name: 'Edit the value'})], body)];
}

function statCard(path, node, {write, moveTo}) {
  const {stat} = node, fact = (name, value) => h('div', h('dt', name), h('dd.mono', value));
  return card('Node', write && [
    stat.owner ? h('span.muted.small', 'An ephemeral node cannot have children') : button('Add child', () => addChild(path, node, moveTo)),
    path !== '/' && button('Delete', () => remove(path, node, moveTo), {tone: 'danger'})],
  h('dl.pad', fact('Version', stat.version), fact('Size', bytes(stat.bytes)), fact('Children', count(stat.children)),
    fact('Created', [time(stat.ctime), h('div.muted', stat.czxid)]), fact('Modified', [time(stat.mtime), h('div.muted', stat.mzxid)]),
    stat.owner && fact('Ephemeral, held by', sessionLink(stat.owner))));
}

function aclCard(path, node, {write, changed}) {
  return card('ACL', write && button('Edit', () => editACL(path, node, changed), {name: 'Edit the ACL'}),
    table(['Scheme', 'Identity', 'Permissions'], node.acl.map(entry => [
      entry.scheme, h('span.mono.wrap', visible(entry.id)), h('div.row', [...entry.perms].map(letter => badge(permissions[letter])))])));
}

export const nodeCards = (path, node, options) => [valueCard, statCard, aclCard].map(part => part(path, node, options));
