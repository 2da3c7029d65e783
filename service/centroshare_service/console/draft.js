// A job that is being prepared: a file, and what the reader has settled about it.

/** The file of each job that this tab began, to be sent again when the names are joined to it. */
export const sentFiles = new Map();

const LINE_NUMBERS = ["header_line", "last_line"];

export class Draft {
  reading = {};
  /** From a column of the knowledge to the table's column that was chosen for it, or "". */
  paired = new Map();
  /** The table's columns that matched by name, until something else was chosen. */
  displaced = new Set();
  ignored = new Set();
  codes = new Map();
  partial = false;
  showsMore = false;

  constructor(file, knowledgeId) {
    Object.assign(this, { file, knowledgeId, name: file.name.slice(0, 200) });
  }

  /** A different reading may give different columns, so what was said of the old ones is dropped. */
  read(name, value) {
    this.reading[name] = value;
    if (["sheet", "header_line", "delimiter", "encoding"].includes(name)) {
      for (const settled of [this.paired, this.displaced, this.ignored, this.codes]) settled.clear();
    }
  }

  pair(match, column) {
    if (match.column && !this.paired.has(match.name)) this.displaced.add(match.column);
    for (const [name, taken] of this.paired) if (taken === column) this.paired.set(name, "");
    this.paired.set(match.name, column);
    this.ignored.delete(column);
  }

  ignore(column, isIgnored) {
    this.ignored[isIgnored ? "add" : "delete"](column);
  }

  /** The fields of a job, or of its preview. */
  options() {
    const rename = new Map([...this.displaced].map((column) => [column, `${column} (not used)`]));
    for (const [name, column] of this.paired) if (column) rename.set(column, name);
    // After a swap, a column's old name belongs to the other, so each goes by its new one.
    const renamed = (column) => rename.get(column) ?? column;
    const { skip_lines: skipped, ...reading } = this.reading;
    for (const name of LINE_NUMBERS) reading[name] &&= asNumber(reading[name]);
    return {
      ...reading,
      knowledge_id: this.knowledgeId,
      skip_lines: skipped ? split(skipped, /[,; ]/).map(asNumber) : null,
      rename: Object.fromEntries(rename),
      ignore: [...this.ignored].map(renamed),
      missing: Object.fromEntries([...this.codes].map(([column, text]) => [renamed(column), split(text, /;|, /).map(asNumber)])),
      allow_partial: this.partial,
    };
  }
}

const split = (text, separator) => text.split(separator).map((part) => part.trim()).filter(Boolean);

/** Text that is no number is left as it is, for the API to take or to explain. */
const asNumber = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
