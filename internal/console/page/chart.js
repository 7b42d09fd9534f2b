import {fill} from './dom.js';

const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

// chart draws a line chart whose y axis runs from zero to at least the value least. Each
// series has one value for each of the times, or null for a gap.
export function chart(label, width, times, series, least) {
  const left = 42, right = width - 4, top = 8, bottom = 108, now = times.at(-1);
  const seconds = [10, 30, 60, 120, 300].find(span => span * 1000 >= now - times[0]) ?? 300;
  const most = series.flat().reduce((a, b) => Math.max(a, b ?? 0), least), unit = 10 ** Math.floor(Math.log10(most));
  const ceiling = unit * [1, 2, 4, 6, 8, 10].find(step => step * unit >= most * 0.999);
  const x = at => (right - (now - at) / 1000 / seconds * (right - left)).toFixed(1);
  const y = value => (bottom - value / ceiling * (bottom - top)).toFixed(1);
  const line = values => values.map((value, i) => {
    if (value == null) return '';
    const joined = values[i - 1] != null && times[i] - times[i - 1] < 10_000;
    return `${joined ? 'L' : 'M'}${x(times[i])} ${y(value)}h0`;
  }).join('');
  const ago = span => span < 60 ? `${span} s ago` : `${span / 60} min ago`;
  return svg('svg', {role: 'img', 'aria-label': label},
    [0, ceiling / 2, ceiling].map(value => [
      svg('line', {x1: left, x2: right, y1: y(value), y2: y(value)}),
      svg('text', {x: left - 8, y: y(value), dy: 4, 'text-anchor': 'end'}, compact.format(value))]),
    svg('text', {x: left, y: 126}, ago(seconds)),
    svg('text', {x: (left + right) / 2, y: 126, 'text-anchor': 'middle'}, ago(seconds / 2)),
    svg('text', {x: right, y: 126, 'text-anchor': 'end'}, 'now'),
    series.map((values, i) => svg('path', {class: `series${i % 6}`, d: line(values)})));
}
