// Figures for people. Each gives a dash for one that is unknown.

const unlessMissing = (format) => (value) => (value == null ? '–' : format(value));

export const count = unlessMissing((value) => Math.round(value).toLocaleString('en'));

export const short = unlessMissing((value) => value.toLocaleString('en', {notation: 'compact'}));

export const bytes = unlessMissing((value) => {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${+(value / 1024 ** unit).toFixed(1)} ${['B', 'kB', 'MB', 'GB', 'TB'][unit]}`;
});

export const time = unlessMissing((seconds) => {
  if (seconds < 120) return `${+seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
});

// Names and errors reach the page only as text, by this or by textContent.
export function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}
