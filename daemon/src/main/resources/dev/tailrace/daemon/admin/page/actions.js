// The buttons, the jobs that they start, and the answers of those.
import {call} from './api.js';
import {element, notes} from './dom.js';
import {bySink, differs, spoken, STATES} from './model.js';
import {count, counted, sentence} from './text.js';

const SHOWN_MILLIS = 600_000;
const DOING = {
  pause: 'Pausing', resume: 'Resuming', resync: 'Asking for a new copy', accept: 'Accepting', forget: 'Forgetting', verify: 'Verifying', repair: 'Repairing',
};
const OUTCOMES = {equal: 'Equal', differs: 'Differs', repaired: 'Repaired', unverified: 'Not verified'};
const QUESTIONS = {
  resync: ({table, sink}) => `Read all of ${table} from the source again, for ${sink}?`,
  repair: ({table, sink}) => `Write the rows of ${table} that differ again, in ${sink ?? 'every mirror'}?`,
  accept: ({table, column, sink}) => `Let ${column == null ? `all that is held of ${table}` : `column "${column}" of ${table}`} reach ${sink ?? 'the sinks'} as it is, unmasked?`,
  forget: ({table}) => `Take ${table} out of the status? The sinks keep it.`,
};

// By table, what to say of a request that is not a job yet, or never became one.
const unsent = new Map();

export const button = (verb, table, {sink, column} = {}) => element('button', {
  value: verb, 'data-table': table.name, 'data-sink': sink, 'data-column': column,
  'aria-label': `${sentence(verb)} ${column == null ? '' : `${column} of `}${table.name}${sink == null ? '' : ` in ${sink}`}`,
}, sentence(verb));

// An empty place keeps the other buttons where they are.
export const noButton = () => element('span');

export function flowButton(table, mirrors, where) {
  if (mirrors.length === 0) return noButton();
  if (mirrors.every((mirror) => mirror.state === 'gone')) return button('forget', table, where);
  return button(mirrors.some((mirror) => mirror.state === 'paused') ? 'resume' : 'pause', table, where);
}

export const verifiable = (mirror) => mirror.role.verifiable && mirror.state !== 'gone';

// changed() draws the page, and refresh() asks the daemon first.
export async function press(pressed, changed, refresh) {
  const {table, sink, column} = pressed.dataset;
  const verb = pressed.value;
  if (unsent.get(table)?.tone === 'busy' || (QUESTIONS[verb] && !confirm(QUESTIONS[verb](pressed.dataset)))) return;
  unsent.set(table, {text: `${DOING[verb]}…`, tone: 'busy'});
  changed();
  try {
    await call('jobs', {verb: verb.toUpperCase(), table, sink, columns: column == null ? [] : [column]});
    await refresh();
    unsent.delete(table);
  } catch (error) {
    unsent.set(table, {text: `${sentence(verb)} failed: ${error.message}`, tone: 'bad'});
  }
  changed();
}

function verdict({sink, outcome, rows, differences, note}) {
  const ways = Object.entries(differences).map(([way, keys]) => `${count(keys)} ${way}`).join(', ');
  const found = [ways, outcome !== 'unverified' && `${counted(rows, 'row')} compared`, note].filter(Boolean).join('; ');
  return {sink, text: `${OUTCOMES[outcome]} (${found})`, tone: {differs: 'bad', unverified: 'warn'}[outcome] ?? 'good'};
}

// A resume is stored even if it does not help, so its answer is how the table stands now.
function outcome(verb, mirror) {
  const {sink, state} = mirror;
  if (verb === 'resume' && state === 'paused') return {sink, text: `Stays paused: ${mirror.reason}`, tone: 'bad'};
  return {sink, text: `${sentence(verb)} is done; it is now ${state === 'needs_copy' ? 'waiting for its copy' : spoken(state)}`, tone: state === 'paused' ? 'none' : STATES[state]};
}

function lines(job, table) {
  const verb = job.request.verb.toLowerCase();
  if (job.ended_millis == null) return [{text: job.waiting_for ? `${sentence(verb)} waits for ${job.waiting_for}` : `${DOING[verb]}…`, tone: 'busy'}];
  if (job.error) return [{text: `${sentence(verb)} failed: ${job.error}`, tone: 'bad'}];
  if (job.verdicts) {
    // Somebody may have repaired it since.
    const holds = (found) => found.outcome !== 'differs' || found.note || table.mirrors.some((mirror) => mirror.sink === found.sink && differs(mirror));
    return job.verdicts.filter(holds).map(verdict);
  }
  if (verb === 'accept' || verb === 'forget') return [{text: verb === 'accept' ? 'Accepted' : 'Forgotten', tone: 'good'}];
  return table.live.filter((mirror) => (job.request.sink ?? mirror.sink) === mirror.sink).map((mirror) => outcome(verb, mirror));
}

// Of the jobs that run, and of the last one for a while after its end.
export function answer(table, now) {
  const shown = table.jobs.filter((job) => job.ended_millis == null || (job === table.jobs.at(-1) && now - job.ended_millis < SHOWN_MILLIS));
  const said = unsent.has(table.name) ? [unsent.get(table.name)] : shown.flatMap((job) => bySink(table, lines(job, table)));
  return element('div', {class: 'answer', role: 'status'}, notes(said));
}
