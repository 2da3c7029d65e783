// One version of some knowledge. Its owner also sees who may use it, and who did.

import { get, pages, post, remove } from "../api.js";
import { centres } from "../centres.js";
import { h, path } from "../dom.js";
import { card, careful, empty, facts, field, form, heading, pagedTable, quiet, table } from "../parts.js";
import { day, moment, privacy, reader } from "../words.js";

const USES = { "knowledge.read": "Looked at it", "knowledge.used": "Used it on a table" };

export default async function knowledge({ id, me, refresh }) {
  const item = await get(path`knowledge/${id}`);
  const may = (scope) => item.owner === me.name && me.scopes.includes(scope);
  const [mode, meaning] = privacy(item.privacy);
  return [
    heading(item.name, `Published by ${item.owner}`,
      me.scopes.includes("jobs") && h.a({ class: "button primary", href: path`#/jobs/new/${id}` }, "Use on my table")),
    card(null,
      item.description && h.p({ class: "prose" }, item.description),
      facts({
        "Version": `${item.version}, of ${day(item.created_at)}`,
        "Expires": item.expires_at ? day(item.expires_at) : "Never",
        "Privacy, as its publisher declares": [mode, h.small(meaning)],
        "Merges": item.allow_onward && "Its users may publish a merge that includes it",
        "Signed by": item.signed_by,
      })),
    card("Groups and columns", quiet("Each group's typical value. Your table needs these columns, in the same units."), centres(item)),
    // What only the owner sees.
    may("read") && card("Sites' summaries",
      quiet("A site may choose to send you its groups' shares and means. Nobody else can read them."),
      h.p(h.a({ class: "button", href: path`#/knowledge/${id}/comparison` }, "Compare sites"))),
    may("publish") && sharing(item, refresh),
    may("read") && (await uses(item, me)),
    may("publish") && deletion(item),
  ];
}

function sharing({ id, shared_with: readers }, refresh) {
  const share = (values) => post(path`knowledge/${id}/grants`, { json: { org: values.get("org").trim() } }).then(refresh);
  const revoke = (name) =>
    careful("Stop sharing", `Stop sharing with ${reader(name)}?`,
      "This covers every version, at once. It does not take back a copy that was already fetched.",
      () => remove(path`knowledge/${id}/grants/${name}`).then(refresh));
  return card("Who may use it",
    readers.length ? table({ "Organisation": reader, "": revoke }, readers) : empty("Nobody but your own organisation."),
    form(share, "Share", field("Share with", h.input({ name: "org", required: true }), "An organisation's name, as it appears when they sign in.")));
}

async function uses({ id }, me) {
  const columns = {
    "Organisation": (entry) => entry.actor,
    "What": (entry) => USES[entry.action],
    "When": (entry) => moment(entry.at),
  };
  const isUse = (entry) => entry.subject === id && entry.action in USES && entry.actor !== me.name;
  return card("Who used it",
    quiet("You see that it was used, but never their rows or results."),
    await pagedTable(columns, pages("audit", 200), "No other organisation appears in your latest activity.", isUse));
}

function deletion({ id, version }) {
  const erase = () => remove(path`knowledge/${id}`).then(() => (location.hash = "/knowledge"));
  return h.p(careful("Delete this version", `Delete version ${version}?`, "Nobody can use it again. Jobs that have begun still finish.", erase));
}
