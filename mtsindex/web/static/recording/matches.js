// A job's result as a list and as marks, for recording.js.
import { $, clipped, counted, element } from "../dom.js";
import { plot } from "../plots.js";

const COLOURS = 5; // of groups, in recording.css
const NOUNS = {
  find: "similar place",
  motifs: "motif",
  discords: "discord",
  flags: "flagged interval",
};

const matchesOf = (job) => job?.outcome?.result?.matches ?? [];

function styleOf({ kind }, { rank }) {
  if (kind === "discords" || kind === "flags") return "odd";
  return `group-${kind === "motifs" ? (rank - 1) % COLOURS : 0}`;
}

/** Those in the recording `key`. `opened` is the place in the list of the match that is open. */
export function marksOf(job, key, opened) {
  return matchesOf(job)
    .map((match, at) => ({
      ...match,
      style: `${styleOf(job.task, match)} ${at === opened ? "open" : ""}`,
    }))
    .filter((match) => match.key === key);
}

export function showMatches(job, opened, open) {
  const [matches, { result, failure } = {}] = [matchesOf(job), job?.outcome ?? undefined];
  const hadFocus = $("matches").contains(document.activeElement);
  $("matches").replaceChildren(
    ...matches.map((match, at) => {
      const button = card(job.task, match, result.valueName);
      button.ariaCurrent = String(at === opened);
      button.onclick = () => open(match, at);
      return element("li", {}, button);
    }),
  );
  if (hadFocus) $("matches").querySelector("[aria-current=true]")?.focus({ preventScroll: true });
  $("job-progress").hidden = $("cancel").hidden = Boolean(result || failure);
  $("download-matches").hidden = !matches.length;
  $("found-title").textContent = result
    ? title(job.task, result)
    : failure
      ? "Stopped"
      : "Searching";
  if (failure) $("job-text").textContent = failure;
  if (result) {
    const cut = result.total > matches.length;
    $("job-text").textContent = cut ? `The ${matches.length} highest scores are shown.` : "";
  }
}

function title({ kind }, { matches, total }) {
  return counted(kind === "motifs" ? (matches.at(-1)?.rank ?? 0) : total, NOUNS[kind]);
}

function card(task, match, valueName) {
  const place = match.start_time ?? `step ${match.start.toLocaleString("en")}`;
  const value = `${valueName} ${Number(match.value.toPrecision(3))}`;
  const rank = element("span", { class: "rank" }, String(match.rank));
  return element(
    "button",
    { class: `thumbnail ${styleOf(task, match)}` },
    element("span", { class: "place" }, rank, element("span", {}, place)),
    task.everywhere ? clipped("strong", match.id, "id") : null,
    plot({ hit: match.line }),
    element("span", { class: "quiet" }, [value, match.note].filter(Boolean).join(" · ")),
  );
}
