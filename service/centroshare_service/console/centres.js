// The centroids of knowledge as a table: a line for each feature, and a column for each group.

import { h } from "./dom.js";
import { counted, number } from "./words.js";

// Knowledge may have a thousand groups and twenty thousand features.
const MOST_GROUPS = 30;
const MOST_FEATURES = 200;

export function centres({ centroids, features, cluster_names: names }) {
  const groups = centroids.slice(0, MOST_GROUPS);
  const width = centroids[0].length;
  const line = (_, at) =>
    h.tr(h.th({ scope: "row" }, features?.[at] ?? `column ${at + 1}`), groups.map((centre) => h.td(number(centre[at]))));
  return [
    h.div({ class: "scrolls", tabindex: 0, role: "group", "aria-label": "The groups' typical values" },
      h.table({ class: "numbers" },
        h.thead(h.tr(h.th("Column"), groups.map((_, at) => h.th(names?.[at] ?? `cluster ${at}`)))),
        h.tbody(centroids[0].slice(0, MOST_FEATURES).map(line)))),
    (centroids.length > MOST_GROUPS || width > MOST_FEATURES)
      && h.small(`These are the first of ${counted(centroids.length, "group")} and ${counted(width, "column")}.`),
  ];
}
