// The first view of a folder's daemon: each pipeline with its health, and a link to its own page.
import {call, takeToken} from './api.js';
import {element, notes, part, pill, update} from './dom.js';
import {count, counted, sentence, time} from './text.js';

const REFRESH_MILLIS = 1000;
const TONES = {healthy: 'good', starting: 'busy', failed: 'bad', 'needs attention': 'bad'};

function row({name, file, state, tables, lag_seconds: lag, error}) {
  const runs = state !== 'failed' && state !== 'not running';
  return element('tr', {},
    element('th', {}, runs ? element('a', {href: `pipelines/${encodeURIComponent(name)}/`}, name) : name, ' ', element('small', {}, file)),
    element('td', {}, pill(sentence(state), TONES[state] ?? 'none'), error != null && notes([{text: error, tone: 'bad'}])),
    element('td', {}, runs ? count(tables) : '–'),
    element('td', {}, time(runs ? lag : null)));
}

function showHealth(text, tone) {
  update(part('#health'), text);
  part('#health').dataset.tone = tone;
}

async function follow() {
  const answer = await call('pipelines').catch((error) => error);
  const silent = answer instanceof Error;
  document.body.classList.toggle('stale', silent);
  part('#attention').hidden = !silent;
  if (silent) {
    showHealth('No answer', 'bad');
    update(part('#attention'), answer.message);
  } else {
    const troubled = answer.pipelines.filter(({state}) => TONES[state] === 'bad').length;
    if (troubled > 0) showHealth(counted(troubled, 'needs attention', 'need attention'), 'bad');
    else showHealth(answer.healthy ? 'Healthy' : 'Starting', answer.healthy ? 'good' : 'busy');
    part('#pipelines').hidden = false;
    update(part('tbody'), answer.pipelines.map(row));
  }
  setTimeout(follow, REFRESH_MILLIS);
}

addEventListener('hashchange', takeToken);
takeToken();
follow();
