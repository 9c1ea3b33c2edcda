// Uploads wait in one queue, and each has a line that says what became of it. The browser streams
// a file as the body of a PUT.

import { refresh } from "./live.js";
import { ask, on, one, SILENT, unfinished, withQuery } from "./page.js";

const list = one("#uploads");
let queue = Promise.resolve();

function put(url, file, show) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = ({ loaded, total }) => show(loaded / (total || 1));
    request.onloadend = () =>
      request.status === 200 ? resolve() : reject(new Error(request.responseText || SILENT));
    request.open("PUT", url);
    request.send(file);
  });
}

async function upload(file, line) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error("it is a folder, or cannot be read");
  });
  const target = withQuery(list.dataset.url, { name: file.name });
  const replace = JSON.parse(await ask(target));
  if (replace && !confirm(`${file.name} already exists. Replace it?`)) return "Skipped";
  await put(withQuery(target, { replace }), file, (fraction) => {
    one("progress", line).value = fraction;
    one("span", line).textContent = `${Math.floor(100 * fraction)}%`;
  });
  return replace ? "Replaced" : "Uploaded";
}

function enqueue(files) {
  for (const file of files) {
    const line = list.appendChild(one("#upload-line").content.firstElementChild.cloneNode(true));
    one("b", line).textContent = file.name;
    unfinished.add(line);
    queue = queue.then(async () => {
      one("span", line).textContent = await upload(file, line).catch((error) => {
        line.className = "failed";
        return `Failed: ${error.message}`;
      });
      one("progress", line).remove();
      unfinished.delete(line);
      refresh();
    });
  }
}

on("change", "[type=file]", (picker) => {
  enqueue([...picker.files]);
  picker.value = ""; // Or choosing the same file again would be no change.
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") enqueue([...event.dataTransfer.files]);
  });
}
