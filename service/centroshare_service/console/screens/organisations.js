// For the operator: every organisation, and what it holds.

import { get, pages, post } from "../api.js";
import { fill, h, path } from "../dom.js";
import { badge, card, field, form, heading, pagedTable, showSecret } from "../parts.js";
import { bytes, day, whole } from "../words.js";

export const withUsage = (orgs) =>
  Promise.all(orgs.map(async (org) => ({ ...org, ...(await get(path`orgs/${org.name}/usage`)) })));

export const orgLink = (name) => h.a({ href: path`#/organisations/${name}` }, name);

export default async function organisations() {
  const secret = h.div();
  const list = h.div();
  const columns = {
    "Organisation": (org) => [orgLink(org.name), " ", org.disabled && badge("bad", "Disabled")],
    "Unfinished jobs": ({ used }) => whole(used.queued_jobs),
    "Rows and results": ({ used }) => bytes(used.stored_bytes),
    "Knowledge": ({ used }) => bytes(used.knowledge_bytes),
    "Keys": ({ used }) => whole(used.keys),
    "Since": (org) => day(org.created_at),
  };

  async function drawList() {
    const next = pages("orgs", 20);
    const withTheirUsage = () => next().then(async (page) => ({ ...page, items: await withUsage(page.items) }));
    fill(list, await pagedTable(columns, withTheirUsage, "None yet. Add one for each source and each site."));
  }

  async function add(values) {
    const made = await post("orgs", { json: { name: values.get("name").trim() } });
    showSecret(secret, `The first key of ${made.name}`, made.api_key);
    await drawList();
  }

  await drawList();
  return [
    heading("Organisations", "The admin key manages them, but opens none of their tables, results or knowledge."),
    secret,
    card(null, list),
    card("Add an organisation",
      form(add, "Add it", field("Name", h.input({ name: "name", required: true, maxlength: 64 }), "Others share with it by this name. Letters, digits, spaces and . & ' ( ) - are allowed."))),
  ];
}
