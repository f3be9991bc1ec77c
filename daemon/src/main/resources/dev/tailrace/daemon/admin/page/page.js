// Asks the daemon how things stand, draws the chosen view, and hands out clicks.
import {press} from './actions.js';
import {call, takeToken} from './api.js';
import {Chart, UNITS} from './charts.js';
import {choose, chosen} from './choices.js';
import {part, update} from './dom.js';
import {showEvents} from './events.js';
import {noTable, tablesOf, withoutLiveFigures} from './model.js';
import {steadily} from './steady.js';
import {showSilence, showSummary, STALE_SECONDS} from './summary.js';
import {showTable} from './table.js';
import {Tables} from './tables.js';
import {bytes, rate, short, time} from './text.js';

const REFRESH_MILLIS = 1000;
const FIRST_EVENTS = 12;
const LOGS = {postgresql: 'WAL', mysql: 'Binlog', mariadb: 'Binlog'};

const charts = {
  rate: new Chart(part('#rate'), rate, short),
  lag_seconds: new Chart(part('#lag'), time, time, UNITS.seconds),
  log_held_bytes: new Chart(part('#held'), bytes, bytes, UNITS.bytes),
};
const list = new Tables(draw);

// What the daemon last said, and why it says no more.
let overview;
let tables;
let events = [];
let columns;
let silence;
let mostEvents = FIRST_EVENTS;
let opened = chosen('table');
let asked = 0;
let heard = 0;

function drawOverview() {
  const {status, rates} = overview;
  const lags = [...tables.values()].map((table) => table.lag).filter((lag) => lag != null);
  charts.rate.showLatest(rates?.changes);
  charts.lag_seconds.showLatest(lags.length === 0 ? null : lags.reduce((one, other) => Math.max(one, other)));
  charts.log_held_bytes.showLatest(status.log_held_bytes);
  // Only some sources hold their log for a pipeline.
  part('#held').hidden = status.log == null && charts.log_held_bytes.isEmpty();
  update(part('#held span'), `${LOGS[status.source] ?? 'Log'} held`);
  for (const range of part('#ranges').children) range.ariaPressed = range.value === chosen('range');
  list.show(overview, tables);
}

function draw() {
  steadily(() => {
    if (overview) showSummary(overview, [...tables.values()], silence);
    else if (silence) showSilence(silence);
    if (!overview) return;
    document.body.classList.toggle('stale', Boolean(silence) || !overview.status.running || overview.status.age_seconds >= STALE_SECONDS);
    part('#overview').hidden = Boolean(opened);
    part('#table').hidden = !opened;
    part('#events').hidden = false;
    if (opened) showTable(tables.get(opened) ?? noTable(opened), overview.now_millis, columns, events);
    else drawOverview();
    showEvents(events, mostEvents, !opened);
  });
}

async function refresh() {
  const ticket = ++asked;
  const name = opened;
  const table = name && `table=${encodeURIComponent(name)}`;
  const answers = await Promise.all([
    call('overview'),
    call(`events?${table || `last=${mostEvents + 1}`}`),
    call(table ? `columns?${table}` : `samples?seconds=${Number(chosen('range')) || 86400}`),
  ]).catch((error) => error);
  // A later request may have been answered first, or the user has gone to another view.
  if (ticket < heard || name !== opened) return;
  heard = ticket;
  silence = answers instanceof Error ? answers.message : null;
  if (silence) {
    overview &&= withoutLiveFigures(overview);
  } else {
    const {samples} = answers[2];
    [overview, {events}, {columns}] = answers;
    for (const [figure, chart] of samples ? Object.entries(charts) : []) {
      chart.show(samples.map((sample) => sample.at_seconds), samples.map((sample) => sample[figure]), overview.now_millis / 1000);
    }
  }
  tables = overview && tablesOf(overview);
  draw();
}

// With thousands of tables it asks less often, and leaves the daemon and the browser most of their time.
async function follow() {
  const start = performance.now();
  try {
    if (!document.hidden || !overview) await refresh();
  } finally {
    setTimeout(follow, Math.min(5 * REFRESH_MILLIS, Math.max(REFRESH_MILLIS, 4 * (performance.now() - start))));
  }
}

// After the address has changed.
function arrive() {
  const left = opened;
  opened = chosen('table');
  if (opened === left) return draw();
  [events, columns, mostEvents] = [[], null, FIRST_EVENTS];
  draw();
  if (opened) {
    scrollTo(0, 0);
    part('#table h2')?.focus();
  } else {
    list.focus(left);
  }
  refresh();
}

document.onclick = (event) => {
  const target = event.target.closest('a, button');
  if (!target || target.id === 'all' || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const {open, show, table} = target.dataset;
  if (target.matches('a')) event.preventDefault();
  // By the second click of a double one, Pause may have become Resume.
  if (event.detail > 1) return;
  if (table != null) {
    press(target, draw, refresh);
  } else if (open != null) {
    choose({table: open});
    arrive();
  } else if (show != null) {
    choose({table: '', find: '', show});
    list.reset();
    arrive();
    part('#show').focus();
  } else if (target.matches('#ranges *')) {
    choose({range: target.value});
    refresh();
  } else if (target.id === 'older') {
    mostEvents *= 10;
    refresh();
  }
};
part('#all').hidden = !/\/pipelines\/[^/]+\/$/.test(location.pathname);
addEventListener('popstate', arrive);
addEventListener('hashchange', takeToken);
takeToken();
follow();
