// The three ways to choose a query. Each ends by calling main.js's `start(query, file)`.

import { getJson } from "./api.js";
import { $, clipped, counted, element, showMessage } from "./dom.js";
import { DrawingPad } from "./drawing.js";
import { plot } from "./plots.js";

export function setUpPicker(database, start) {
  const tabs = document.getElementsByName("tab");
  const showTab = () => tabs.forEach((tab) => ($(`tab-${tab.value}`).hidden = !tab.checked));
  tabs.forEach((tab) => (tab.onchange = showTab));
  showTab();
  for (const select of [$("preview-channel"), $("draw-channel")]) {
    select.append(...database.channels.map((name, at) => new Option(name, at)));
    select.value = database.mostVariedChannel;
    select.parentElement.hidden = database.channels.length === 1;
  }
  setUpItemList(start);
  setUpUpload(database.uploadBytes, start);
  setUpDrawing(start);
}

function setUpItemList(start) {
  let latest = 0;
  let typing;

  function tile(item) {
    const button = element(
      "button",
      {},
      clipped("strong", item.id, "id"),
      clipped("span", item.label ?? counted(item.trace.steps, "step"), "quiet"),
      plot({ hit: item.trace.lines[0] }),
    );
    button.onclick = () => start({ item: item.key });
    return button;
  }

  /** `pageEnds` has the last key of each page before this one. */
  async function show(pageEnds) {
    const request = ++latest;
    const search = new URLSearchParams({
      text: $("filter").value,
      after: pageEnds.at(-1) ?? "",
      channel: $("preview-channel").value,
    });
    const page = await getJson(`items?${search}`).catch((error) => showMessage(error.message));
    if (!page || request !== latest) return;
    const none = element("p", { class: "quiet" }, "No id or label matches. Letter case counts.");
    $("item-list").replaceChildren(...(page.items.length ? page.items.map(tile) : [none]));
    $("previous").disabled = !pageEnds.length;
    $("next").disabled = !page.more;
    $("previous").onclick = () => show(pageEnds.slice(0, -1));
    $("next").onclick = () => show([...pageEnds, page.items.at(-1).key]);
    $("preview-channel").onchange = () => show(pageEnds);
  }

  $("filter").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => show([]), 200);
  };
  show([]);
}

function setUpUpload(limit, start) {
  const form = $("tab-upload");
  $("limit").textContent = `${limit / 1e6} MB`;
  $("file").onchange = () => $("file").files.length && form.requestSubmit();
  form.ondragover = (event) => event.preventDefault();
  form.ondrop = (event) => {
    event.preventDefault();
    $("file").files = event.dataTransfer.files;
    form.requestSubmit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const [file] = $("file").files;
    if (file.size > limit) {
      showMessage(
        `${file.name} is larger than the limit of ${limit / 1e6} MB. ` +
          "Send one series, or start mtsindex serve with a higher --max-upload.",
      );
    } else {
      start({ series: $("series").valueAsNumber, options: $("read-options").value }, file);
    }
  };
}

function setUpDrawing(start) {
  const pad = new DrawingPad($("pad"));
  $("clear").onclick = () => pad.clear();
  $("search-drawing").onclick = () => {
    const drawing = pad.curve();
    if (drawing.length < 2) showMessage("Draw a curve first: drag across the area.");
    else start({ drawing, channel: Number($("draw-channel").value) });
  };
}
