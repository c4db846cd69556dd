// The enlarged query or result, and why the result matched, for rating.js.
import { addressOf } from "../address.js";
import { $, counted, percent, titleOf } from "../dom.js";
import { channelPlots } from "../plots.js";

$("close-detail").onclick = () => $("detail").close();

export function showQuery({ query: { title, now, first } }, channels) {
  const plots = channelPlots("detail", channels, { first, query: now });
  show(title, [counted(now.steps, "step")], "", plots, null);
}

/** `why` is the server's explanation, or has its `failure`. */
export function showHit(view, channels, hit, why) {
  const facts = [
    `${view.scoreName} ${hit.distance}`,
    counted(hit.trace.steps, "step"),
    ...hit.metadata.map(([name, value]) => `${name}: ${value}`),
  ];
  const traces = { query: why.reference ?? view.query.now, hit: hit.trace };
  const shared = why.shares && view.compared.length > 1 && Number(why.distance) > 0;
  const ranked = shared
    ? channels.toSorted((a, b) => why.shares[a.channel] - why.shares[b.channel])
    : [];
  const withShare = (each) => ({
    ...each,
    name: `${each.name} · ${percent(why.shares[each.channel])}`,
  });
  const shaded = why.mainSteps?.map((step) => step / traces.query.steps);
  const plots = channelPlots("detail", shared ? channels.map(withShare) : channels, traces, shaded);
  show(titleOf(hit), facts, why.failure ?? reasons(why, ranked), plots, hit.key);
}

/** `ranked` has the channels by their share of the distance, the least first. */
function reasons({ liked, distance, exact, shares, mainSteps }, ranked) {
  const reference = liked === null ? "the query" : `item ${liked}, which you rated relevant`;
  const sentences = [`It is at distance ${distance} from ${reference}, in orange.`];
  if (ranked.length > 1) {
    const closest = ranked.slice(0, Math.min(3, ranked.length >> 1)).map((each) => each.name);
    const { name, channel } = ranked.at(-1);
    const share = `${exact ? "" : "about "}${percent(shares[channel])} of the distance`;
    sentences.push(
      `It is closest on ${closest.join(", ")}, and differs most on ${name}: ${share}.`,
    );
  }
  if (mainSteps) sentences.push("Half of the distance is in the shaded stretch.");
  return sentences.join(" ");
}

function show(title, facts, why, plots, key) {
  $("detail-title").textContent = title;
  $("detail-facts").textContent = facts.join(" · ");
  $("detail-why").textContent = why;
  $("detail-plot").replaceChildren(plots);
  $("detail-open").hidden = key === null;
  $("detail-open").href = addressOf({ view: "recording", item: key });
  $("detail").showModal();
  $("close-detail").focus();
}
