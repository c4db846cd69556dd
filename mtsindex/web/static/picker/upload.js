// The form that takes a file as the query, for picker.js.
import { isBusy, runAction } from "../api.js";
import { $ } from "../dom.js";

export function setUpUpload(limit, start) {
  const form = $("tab-upload");
  let lastName = null;

  function onChosen() {
    const [file] = $("file").files;
    if (!file) return;
    // What was typed for one file must not apply, unseen, to another.
    if (lastName !== null && file.name !== lastName) {
      for (const input of form.querySelectorAll(".bar input")) input.value = input.defaultValue;
    }
    lastName = file.name;
    form.requestSubmit();
  }

  async function search() {
    const query = {
      series: $("series").valueAsNumber,
      options: $("read-options").value,
      channels: $("file-channels").value,
    };
    await start(query, await copyOf($("file").files[0], limit));
  }

  $("limit").textContent = `${limit / 1e6} MB`;
  $("file").onclick = () => ($("file").value = ""); // or choosing the same file is no change
  $("file").onchange = onChosen;
  form.ondragover = (event) => event.preventDefault();
  form.ondrop = (event) => {
    event.preventDefault();
    $("file").files = event.dataTransfer.files;
    onChosen();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!isBusy()) runAction(search);
  };
}

/** A browser may refuse to read a file that has changed since it was chosen. */
async function copyOf(file, limit) {
  if (file.size > limit) {
    throw new Error(
      `${file.name} is larger than the limit of ${limit / 1e6} MB. ` +
        "Send one series, or start mtsindex serve with a higher --max-upload.",
    );
  }
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    $("file").click();
    throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
  }
}
