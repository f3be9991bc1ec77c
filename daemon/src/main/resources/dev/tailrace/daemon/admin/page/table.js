// One table's own view: how it stands in each sink, and its columns and rules.
import {answer, button, flowButton, noButton, verifiable} from './actions.js';
import {address} from './choices.js';
import {breakable, element, notes, part, update} from './dom.js';
import {differs, waits} from './model.js';
import {progress, state} from './tables.js';
import {bytes, count, counted, facts, moment, rate, time} from './text.js';

// The sinks keep the outcome and the total. The events have the counts, and a job has the keys.
function lastVerify(mirror, table, events) {
  const {verified} = mirror;
  if (!mirror.role.verifiable) return mirror.role.changelog ? 'A changelog is not compared' : 'Cannot be compared';
  if (!verified) return 'Not yet';
  const told = events.findLast((event) => event.sink === mirror.sink && ['verified', 'differs', 'repaired'].includes(event.kind) && event.at_millis >= verified.at_millis - 1000);
  const keys = differs(mirror) && table.jobs.flatMap((job) => job.verdicts ?? []).findLast((found) => found.sink === mirror.sink)?.examples;
  return [
    element('span', {'data-tone': {equal: 'good', differs: 'bad'}[verified.outcome]},
      `${verified.outcome}${verified.differences > 0 ? ` in ${counted(verified.differences, 'row')}` : ''}, at ${moment(verified.at_millis)}`),
    told && element('div', {}, told.text.replace(/^equal; /, '')),
    keys?.length > 0 && element('ul', {class: 'keys', tabindex: 0, 'aria-label': 'Some of the keys'},
      keys.map(({way, key, columns}) => element('li', {}, `${way}: ${key}${columns.length > 0 ? ` in ${columns.join(', ')}` : ''}`))),
  ];
}

function remarks(mirror) {
  const change = mirror.changes?.at(-1);
  const {repaired} = mirror;
  return [
    mirror.behind_others && 'Is behind the sink\'s other tables',
    ...mirror.retyped ?? [],
    change && `Last change: ${change.what}: ${change.done}`,
    repaired && `Was repaired at ${moment(repaired.at_millis)}${repaired.differences > 0 ? `, in ${counted(repaired.differences, 'row')}` : ''}`,
    repaired?.changelogs.length > 0 && `Changes that the source never logged are missing from its changelog in ${repaired.changelogs.join(', ')}`,
    mirror.older_data && `Still has data that the rules now hide: ${mirror.older_data}`,
    mirror.left_out && `Was not sent ${mirror.left_out}`,
  ].filter(Boolean);
}

function sinkCard(mirror, table, events) {
  const where = {sink: mirror.sink};
  const fact = (name, value) => [element('dt', {}, name), element('dd', {}, value)];
  const backlog = mirror.lag_records != null ? counted(mirror.lag_records, 'record') : mirror.lag_bytes != null && bytes(mirror.lag_bytes);
  return element('section', {class: 'card', 'data-name': mirror.sink},
    element('div', {class: 'bar'}, element('h3', {}, mirror.sink), state(mirror)),
    element('div', {class: 'buttons'},
      flowButton(table, [mirror], where),
      mirror.state === 'gone' ? noButton() : button('resync', table, where),
      verifiable(mirror) ? button('verify', table, where) : noButton(),
      verifiable(mirror) && differs(mirror) ? button('repair', table, where) : noButton()),
    element('dl', {},
      fact(mirror.role.changelog ? 'Changelog rows' : 'Rows', mirror.copied_rows != null ? progress(mirror) : count(mirror.rows)),
      fact('Lag', facts(time(mirror.lag_seconds), backlog && `${backlog} behind`)),
      fact('Checkpoint', mirror.position ?? '–'),
      fact('Last verify', lastVerify(mirror, table, events))),
    notes([...table.troubles.filter((trouble) => trouble.sink === mirror.sink && trouble.kind !== 'differs'), ...[...waits(mirror), ...remarks(mirror)].map((text) => ({text}))]));
}

function columnsCard(table, columns) {
  const sinks = table.mirrors.map((mirror) => mirror.sink);
  const cell = (label, ...content) => element('td', {'data-label': label}, content);
  const inSink = (column, sink) => {
    const own = Object.hasOwn(column.sinks, sink) && column.sinks[sink];
    return own ? `${own.name === column.name ? '' : `${own.name} `}${own.type}` : '–';
  };
  return element('section', {id: 'columns', class: 'card'},
    element('h3', {}, 'Columns and rules'),
    columns.length === 0 ? element('p', {}, 'No sink has it yet, and the source does not serve it.') : element('table', {},
      element('thead', {}, element('tr', {}, ['Column', 'At the source', 'Rules', ...sinks.map((sink) => `Sent to ${sink}`)].map((name) => element('th', {scope: 'col'}, name)))),
      element('tbody', {}, columns.map((column) => element('tr', {},
        element('th', {scope: 'row'}, breakable(column.name), column.key && element('small', {}, ' key')),
        cell('source', column.type ?? '–'),
        cell('rules', element('span', {'data-tone': column.rules.some((rule) => rule.startsWith('held')) && 'warn'}, column.rules.join(', ') || '–')),
        sinks.map((sink) => cell(sink, inSink(column, sink))))))));
}

// columns is null until the daemon has told of them.
export function showTable(table, now, columns, events) {
  const known = table.mirrors.length > 0 || table.held.length > 0;
  const held = table.troubles.filter((trouble) => trouble.kind === 'held');
  update(part('#table'),
    element('div', {class: 'title'},
      element('a', {href: address({table: ''}), 'data-open': ''}, '← All tables'),
      element('h2', {tabindex: -1}, breakable(table.name)),
      element('span', {}, known ? facts(table.rows != null && counted(table.rows, 'row'), table.rate != null && `${rate(table.rate)} changes a second`) : 'This pipeline does not list such a table.'),
      answer(table, now)),
    element('ul', {id: 'holds', class: 'card', hidden: held.length === 0},
      table.held.map(({column, sinks}, i) => element('li', {}, element('span', {'data-tone': 'warn'}, held[i].text), button('accept', table, {column, sink: sinks?.length === 1 ? sinks[0] : null})))),
    element('div', {id: 'mirrors'}, table.mirrors.map((mirror) => sinkCard(mirror, table, events))),
    known && columns && columnsCard(table, columns));
}
