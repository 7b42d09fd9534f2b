// This module lists the views, in the order of the navigation bar.
//
// A view is a function (main, params, signal, app). It fills the element main, and stops its
// work when signal is aborted. It gets its data through source() in source.js.

import {ensembleView} from './ensemble.js';
import {limitsView} from './limits.js';
import {locksView} from './locks.js';
import {sessionsView} from './sessions.js';
import {sizesView} from './sizes.js';
import {slowView} from './slow.js';
import {topView} from './top.js';
import {treeView} from './tree.js';

export const views = new Map([
  ['ensemble', {title: 'Ensemble', open: ensembleView}],
  ['tree', {title: 'Tree', open: treeView}],
  ['sessions', {title: 'Sessions', open: sessionsView}],
  ['locks', {title: 'Locks', open: locksView}],
  ['sizes', {title: 'Sizes', open: sizesView}],
  ['top', {title: 'Top', open: topView}],
  ['slow', {title: 'Slow', open: slowView}],
  ['limits', {title: 'Limits', open: limitsView}],
]);
