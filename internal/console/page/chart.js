import {fill, h} from './dom.js';

const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

// chart draws a line chart whose y axis runs from zero to at least the value least. Each series
// is a list of points [time, value], with the value null for a gap. Each mark is an event.
function chart(label, width, least, series, marks) {
  const left = 42, right = width - 4, top = 8, bottom = 108, all = series.flat();
  const now = [...all.map(([at]) => at), ...marks.map(mark => mark.at)].reduce((a, b) => Math.max(a, b), 0);
  const first = [...all.map(([at]) => at), ...marks.map(mark => mark.at)].reduce((a, b) => Math.min(a, b), now);
  // The oldest point may be a little older than the span that was asked for, and is then left out.
  const seconds = [10, 30, 60, 120, 300, 600, 1800, 3600].find(span => span * 1010 >= now - first) ?? 7200, shown = at => now - at <= seconds * 1000;
  const most = all.reduce((a, [, value]) => Math.max(a, value ?? 0), least), unit = 10 ** Math.floor(Math.log10(most));
  const ceiling = unit * [1, 2, 4, 6, 8, 10].find(step => step * unit >= most * 0.999);
  const x = at => (right - (now - at) / 1000 / seconds * (right - left)).toFixed(1);
  const y = value => (bottom - value / ceiling * (bottom - top)).toFixed(1);
  const line = points => points.map(([at, value], i) => {
    if (value == null) return '';
    const joined = points[i - 1]?.[1] != null && at - points[i - 1][0] < 10_000;
    return `${joined ? 'L' : 'M'}${x(at)} ${y(value)}h0`;
  }).join('');
  const ago = span => span < 60 ? `${span} s ago` : `${span / 60} min ago`;
  return svg('svg', {role: 'img', 'aria-label': label},
    [0, ceiling / 2, ceiling].map(value => [
      svg('line', {x1: left, x2: right, y1: y(value), y2: y(value)}),
      svg('text', {x: left - 8, y: y(value), dy: 4, 'text-anchor': 'end'}, compact.format(value))]),
    svg('text', {x: left, y: 126}, ago(seconds)),
    svg('text', {x: (left + right) / 2, y: 126, 'text-anchor': 'middle'}, ago(seconds / 2)),
    svg('text', {x: right, y: 126, 'text-anchor': 'end'}, 'now'),
    marks.filter(({at}) => shown(at)).map(({at, text}) => svg('line', {class: 'event', x1: x(at), x2: x(at), y1: top, y2: bottom}, svg('title', {}, text))),
    series.map((points, i) => svg('path', {class: `series${i % 6}`, d: line(points.filter(([at]) => shown(at)))})));
}

// chartCard shows a chart of series {name, points}, and the last value of each as format writes it.
export function chartCard(title, unit, width, least, series, format, marks = []) {
  const latest = series.map(({name, points}, i) => {
    const value = points.at(-1)?.[1];
    return h('span.small', {title: name}, h(`span.dot.series${i % 6}`), value == null ? '–' : format(value));
  });
  return h('section.card.pad.chart', h('div.row', h('h2', title), h('span.muted.small.grow', unit), h('span', latest)),
    chart(`${title}, ${unit}`, width, least, series.map(({points}) => points), marks));
}
