// How numbers, dates and the API's own terms are put to the reader.

export const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 5 });
export const whole = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);
export const day = (time) => new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium" });
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const reader = (name) => (name === "*" ? "Every organisation" : name);
export const stem = (fileName) => fileName.replace(/(\.\w+)?(\.gz)?$/, "");

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  return `${+(size / 1024 ** power).toFixed(1)} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** A publisher's declaration, as a short name and what it means. */
export function privacy(declared) {
  if (declared?.epsilon) {
    return [`Differential privacy, ε = ${declared.epsilon}`, "Noise hides whether any one row was used."];
  }
  if (declared?.min_group_size) {
    const least = declared.min_group_size;
    return [`Averages of ${least} rows or more`, "Guarded and rounded, but with no formal guarantee."];
  }
  return ["None declared", "The publisher does not say how the rows behind it were protected."];
}

/** The label of the control that sets each of the API's fields. */
export const LABELS = {
  sheet: "Sheet",
  header_line: "Line of column names",
  skip_lines: "Lines to skip",
  last_line: "Last line",
  decimal: "Decimal mark",
  delimiter: "Separator",
  encoding: "Text encoding",
  rename: "Your column",
  missing: "Codes for missing",
  ignore: "Leave out",
  columns: "Leave out",
  allow_partial: "Use only the matches",
  name: "Name",
  description: "Description",
  shared_with: "Share with",
  org: "Share with",
  expires_at: "Expires",
  scopes: "It may",
};
const SUBJECTS = { file: "The file", data: "The table", features: "", allow_partial: "" };
// A flag, the word that leads to it, and its value: a line, OLD=NEW, or a code for some column.
const FLAG = /(with |give )?--([a-z][a-z-]+)(?: OLD=NEW| (\d+)| (?:'.*?|[^\s=]+)=(none|-?[\d.e+]*\d)'?)?/gi;
// The knowledge says which columns are categories, so the console has no control for that.
const CATEGORICAL = /use --categorical, or | or --categorical/g;

function asControl(flag, lead = "", name, line, code) {
  const label = LABELS[name.replaceAll("-", "_")];
  const value = line ?? code;
  if (!label) return flag;
  if (value) return `${lead === "Give " ? "Enter" : "enter"} ${value} under “${label}”`;
  if (lead === "with ") return `${name === "allow-partial" ? "by ticking" : "under"} “${label}”`;
  return `${lead && "use "}“${label}”`;
}

/** A message of the API, which names fields and command-line flags, in terms of the page. */
export function explain({ message, field }) {
  const text = message.replace(CATEGORICAL, "").replace(FLAG, asControl);
  // Such a message continues its field's name: "file: is empty".
  const needsSubject = /^(is|are|has|must|was|gives|needs|may|cannot go|holds) /.test(text);
  const subject = SUBJECTS[field] ?? (LABELS[field] ? `“${LABELS[field]}”` : field);
  return needsSubject && subject ? `${subject} ${text}` : text.replace(/^./, (c) => c.toUpperCase());
}
