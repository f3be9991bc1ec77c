// One live figure and its last ten minutes.
import uPlot from './uplot.js';

const KEPT_SECONDS = 600;
const HEIGHT = 130;
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(name);

export class Chart {
  times = [];
  values = [];

  constructor(figure, format, axisFormat = format) {
    this.latest = figure.querySelector('b');
    this.format = format;
    const axis = {stroke: colour('--faint'), grid: {stroke: colour('--line'), width: 1}, ticks: {show: false}};
    const clock = (at) => new Date(at * 1000).toLocaleTimeString('en-GB');
    this.plot = new uPlot({
      width: 200,
      height: HEIGHT,
      legend: {show: false},
      cursor: {show: false},
      scales: {y: {range: (plot, least, most) => [0, Math.max(most * 1.1, 2)]}},
      axes: [
        {...axis, size: 24, space: 90, incrs: [1, 2, 5, 10, 30, 60, 120, 300], values: (plot, ticks) => ticks.map(clock)},
        {...axis, size: 70, values: (plot, ticks) => ticks.map(axisFormat)},
      ],
      series: [{}, {stroke: colour('--accent'), fill: () => `${colour('--accent')()}22`, width: 2, points: {show: false}}],
    }, [[], []], figure);
    new ResizeObserver(([box]) => this.plot.setSize({width: box.contentRect.width, height: HEIGHT})).observe(figure);
  }

  add(seconds, value) {
    this.times.push(seconds);
    this.values.push(value ?? null);
    while (this.times[0] < seconds - KEPT_SECONDS) {
      this.times.shift();
      this.values.shift();
    }
    this.latest.textContent = this.format(value);
    this.plot.setData([this.times, this.values]);
  }
}
