// Publishing a knowledge file. It is checked here, since a source's records must never be sent.

import { post } from "../api.js";
import { centres } from "../centres.js";
import { fill, h, path } from "../dom.js";
import { card, checkbox, command, dropZone, endOfDay, field, form, heading, notice, quiet } from "../parts.js";
import { privacy, stem } from "../words.js";

export default function publish() {
  const refusal = h.div({ role: "alert" });
  const details = h.div();

  async function take(file) {
    const knowledge = await asKnowledge(file);
    const reason = knowledge ? knowledge.publication && isSigned() : isNotKnowledge(file);
    fill(refusal, reason);
    fill(details, !reason && describe(knowledge, file));
  }

  return [
    heading("Publish knowledge", "Let other sites use your groups. Your records stay with you."),
    card("1. Choose a knowledge file",
      h.p("It is made from your table, on your own machine, by ", h.code("centroshare extract"), ". Nothing is sent until you press Publish."),
      dropZone("Drop a knowledge file here, or choose one", "Usually called knowledge.json", take),
      refusal),
    details,
  ];
}

/** Null for anything else. A result has centroids too, beside its rows, but no format_version. */
async function asKnowledge(file) {
  if (!(await file.slice(0, 100).text()).trim().startsWith("{")) return null;
  const content = await file.text().then(JSON.parse).catch(() => null);
  const isRowOfNumbers = (row) => Array.isArray(row) && row.length === content.centroids[0].length && row.every(Number.isFinite);
  const hasCentroids = content?.centroids?.length && content.centroids.every?.(isRowOfNumbers);
  return hasCentroids && content.format_version ? content : null;
}

function isNotKnowledge({ name }) {
  // Shells differ in how they quote, so only a name that needs no quotes goes into the command.
  const table = /^\w[\w.-]*$/.test(name) ? name : "YOUR_TABLE";
  return notice("bad",
    h.p(h.b("Nothing was sent. "), `“${name}” is not a knowledge file. If it holds your records, make one from it on your own machine:`),
    command(`centroshare extract ${table} --labels GROUP_COLUMN -o knowledge.json`),
    h.p("If no column names the groups, give ", h.code("--clusters 3"), " (or however many) in place of ", h.code("--labels"), "."));
}

const isSigned = () =>
  notice("bad",
    h.p(h.b("Nothing was sent. "), "This file was exported from a deployment, and is signed. To keep its signature, import it:"),
    command("centroshare import FILE"));

function describe(knowledge, file) {
  async function send(values) {
    const json = {
      ...knowledge,
      name: values.get("name").trim(),
      description: values.get("description") || undefined,
      shared_with: values.get("shared_with").split(",").map((name) => name.trim()).filter(Boolean),
      allow_onward: values.has("allow_onward"),
      expires_at: endOfDay(values.get("expires_at")),
    };
    const { id } = await post("knowledge", { json });
    location.hash = path`/knowledge/${id}`;
  }

  return [
    card("2. Check what others will see", quiet(`From ${file.name}. Privacy: ${privacy(knowledge.privacy).join(". ")}`), centres(knowledge),
      h.small(`They also see each column's spread${knowledge.subcentroids ? ", and the averages of the groups' parts" : ""}.`)),
    card("3. Describe and share it",
      form(send, "Publish",
        field("Name", h.input({ name: "name", required: true, maxlength: 200, value: stem(file.name) }), "A name that you have used before gets a new version."),
        field("Description", h.textarea({ name: "description", rows: 3, maxlength: 2000 }), "Say who was measured, how, and in which units."),
        field("Share with", h.input({ name: "shared_with" }), "Organisations' names, with commas between. You can add them later."),
        checkbox("They may merge it with other knowledge, and publish the result", { name: "allow_onward" }),
        field("Expires", h.input({ name: "expires_at", type: "date" }), "Leave it empty for never."))),
  ];
}
