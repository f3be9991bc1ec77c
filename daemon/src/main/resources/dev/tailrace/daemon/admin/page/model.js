// The daemon's overview, table by table, and what is to be said of each. A mirror is one table in one sink.
import {count, counted, moment, sentence, time} from './text.js';

export const STATES = {
  streaming: 'good', refreshing: 'good', catching_up: 'busy', copying: 'busy', needs_copy: 'busy', paused: 'bad', gone: 'none',
};

export const spoken = (state) => state.replace('_', ' ');

export const differs = (mirror) => mirror.verified?.outcome === 'differs';

const ofMirrors = (why) => (table) => table.mirrors.flatMap((mirror) => {
  const text = why(mirror);
  return text ? [{sink: mirror.sink, text}] : [];
});

// All that calls for a person. Only those in amber leave the pipeline healthy.
export const TROUBLES = {
  stalled: {
    label: 'stalled', verbs: ['is stalled', 'are stalled'], tone: 'bad',
    of: ofMirrors((mirror) => mirror.stalled_seconds != null && `Stalled for ${time(mirror.stalled_seconds)}: waits for ${mirror.waiting_for}`),
  },
  paused: {
    label: 'paused', verbs: ['is paused', 'are paused'], tone: 'bad',
    of: ofMirrors((mirror) => mirror.state === 'paused' && `Paused: ${mirror.reason}`),
  },
  differs: {
    label: 'differs', verbs: ['differs from the source', 'differ from the source'], tone: 'bad',
    of: ofMirrors((mirror) => differs(mirror) && `${difference(mirror.verified)}, as of ${moment(mirror.verified.at_millis)}`),
  },
  over_limit: {
    label: 'waits for resync', verbs: ['waits for a resync', 'wait for a resync'], tone: 'bad',
    of: ofMirrors((mirror) => mirror.over_limit),
  },
  held: {
    label: 'held', verbs: ['has something held', 'have something held'], tone: 'warn',
    of: (table) => table.held.map(({column, reason, sinks}) => ({text: `${column == null ? 'The table' : `Column "${column}"`} is held${sinks ? ` from ${sinks.join(' and ')}` : ''}, because ${reason}`})),
  },
  maintenance: {
    label: 'maintenance failed', verbs: ['has failed maintenance', 'have failed maintenance'], tone: 'warn',
    of: ofMirrors((mirror) => mirror.maintenance_error && `Maintenance failed: ${mirror.maintenance_error}`),
  },
};

const difference = ({differences}) => (differences > 0 ? `${counted(differences, 'row differs', 'rows differ')} from the source` : 'Differs from the source');

// What keeps a mirror from simply streaming, where that needs nobody.
export function waits(mirror) {
  return [
    mirror.state !== 'paused' && mirror.reason && `${sentence(spoken(mirror.state))}: ${mirror.reason}`,
    mirror.catch_up && mirror.state !== 'copying' && `Catch-up: ${mirror.catch_up}`,
    mirror.waiting_for && mirror.stalled_seconds == null && `Waits for ${mirror.waiting_for}`,
  ].filter(Boolean);
}

// An estimate that the copy has passed tells nothing more.
export function copied({copied_rows: rows, estimated_rows: about}) {
  const known = about > 0 && rows <= about;
  return {text: known ? `${count(rows)} of ~${count(about)}` : `${count(rows)} so far`, share: known ? rows / about : null};
}

// The same words for several sinks are said once.
export function bySink(table, lines) {
  const alike = new Map();
  lines.forEach((line) => alike.set(line.text, [...alike.get(line.text) ?? [], line]));
  return [...alike.values()].map((same) => {
    const everywhere = same[0].sink == null || same.length === table.mirrors.length;
    return {tone: same[0].tone, text: `${everywhere ? '' : `In ${same.map((line) => line.sink).join(', ')}: `}${same[0].text}`};
  });
}

const highest = (values) => values.reduce((most, value) => (value != null && (most == null || value > most) ? value : most), null);

// For when the daemon has fallen silent, and these would pass for the present ones.
export function withoutLiveFigures(overview) {
  const tables = overview.status.tables.map((mirror) => ({...mirror, lag_seconds: null, lag_bytes: null, lag_records: null}));
  return {...overview, rates: null, status: {...overview.status, log_held_bytes: null, copy_seconds_left: null, tables}};
}

export const noTable = (name) => ({name, mirrors: [], held: [], live: [], troubles: [], tags: new Set(), jobs: []});

export function tablesOf({status, sinks, rates, jobs}) {
  const tables = new Map();
  const named = (name) => tables.get(name) ?? tables.set(name, noTable(name)).get(name);
  const roles = new Map(sinks.map((sink) => [sink.name, sink]));
  status.tables.forEach((mirror) => named(mirror.table).mirrors.push({...mirror, role: roles.get(mirror.sink) ?? {}}));
  status.held.forEach((held) => named(held.table).held.push(held));
  jobs.forEach((job) => tables.get(job.request.table)?.jobs.push(job));
  for (const table of tables.values()) {
    table.live = table.mirrors.filter((mirror) => mirror.state !== 'gone');
    // A changelog's rows are all the changes that it has got, so a mirror knows the size better.
    const size = (mirrors) => highest(mirrors.flatMap((mirror) => [mirror.rows, mirror.copied_rows]));
    table.rows = size(table.live.filter((mirror) => !mirror.role.changelog)) ?? size(table.live);
    table.lag = highest(table.live.map((mirror) => mirror.lag_seconds));
    table.rate = rates && table.live.length > 0 ? rates.tables[table.name] ?? 0 : null;
    table.troubles = Object.entries(TROUBLES).flatMap(([kind, {of, tone}]) => of(table).map((found) => ({...found, kind, tone})));
    table.tags = new Set([...table.mirrors.map((mirror) => mirror.state), ...table.troubles.map((trouble) => trouble.kind)]);
    if (table.troubles.length > 0) table.tags.add('attention');
  }
  return tables;
}
