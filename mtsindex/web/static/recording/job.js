// A task that the server is running or has run, and its progress bar, for recording.js.
import { download, post, runAction } from "../api.js";
import { $, percent } from "../dom.js";

export class Job {
  task;
  outcome = null; // has the `result` or the `failure`
  #watcher = null;
  #began = Date.now();

  constructor(task) {
    this.task = task;
  }

  /** Starts it if the server has not. Each answer takes a moment, so this needs no timer. */
  async watch(onEnd) {
    this.#watcher = onEnd;
    $("cancel").onclick = () => runAction(() => post("jobs/cancel", this.task));
    $("download-matches").onclick = () =>
      runAction(async () => download(await post("jobs/matches.csv", this.task), "matches.csv"));
    if (!this.outcome) this.#showProgress([0, 0]);
    while (!this.outcome) {
      const answer = await post("jobs", this.task)
        .then((response) => response.json())
        .catch(({ message }) => ({ failure: message }));
      if (this.#watcher !== onEnd) return;
      if (answer.progress) this.#showProgress(answer.progress);
      else this.outcome = answer;
    }
    onEnd();
  }

  /** The job goes on, and a later `watch` finds it. */
  stopWatching() {
    this.#watcher = null;
  }

  #showProgress([done, total]) {
    const seconds = `${Math.round((Date.now() - this.#began) / 1000)} s`;
    const pairs = `${done.toLocaleString("en", { notation: "compact" })} pairs of windows compared`;
    $("job-text").textContent = done
      ? `${total ? percent(done / total) : pairs} · ${seconds}`
      : seconds;
    if (total) $("job-progress").value = done / total;
    else $("job-progress").removeAttribute("value");
  }
}
