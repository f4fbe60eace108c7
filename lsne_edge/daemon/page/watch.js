// The live picture, its boxes, and "that's wrong".

import { ask, call } from "./api.js";
import { $, button, choose, element, pickFiles, reporting, sleep, toast } from "./ui.js";

const LINGER_MS = 1500; // a result stays this long, so that a flickering one can be pressed
const rows = new Map();
let showingPhoto = false;

const percent = (share) => `${(share * 100).toFixed(2)}%`;

function draw(picture, bitmap, [width, height], objects) {
  const canvas = picture.querySelector("canvas");
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  picture.style.setProperty("--aspect", width / height);
  const boxes = objects.map(({ label, box: [left, top, right, bottom] }) => {
    const box = element("div", { className: "box" }, element("span", {}, label));
    box.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width].map(percent).join(" ");
    return box;
  });
  picture.querySelector(".boxes").replaceChildren(...boxes);
}

async function show(image, prediction) {
  const bitmap = await createImageBitmap(image);
  const size = prediction.size ?? [bitmap.width, bitmap.height];
  draw($("picture"), bitmap, size, prediction.objects);
  bitmap.close();
  $("picture").hidden = false;
  $("no-picture").hidden = true;

  const results = [...prediction.objects];
  if (prediction.label !== null && !results.some(({ label }) => label === prediction.label)) {
    results.unshift({ label: prediction.label, score: prediction.score });
  }
  const copies = new Map();
  for (const result of results) {
    copies.set(result.label, (copies.get(result.label) ?? 0) + 1);
    const key = `${copies.get(result.label)} ${result.label}`;
    const row = rows.get(key) ?? addRow(key, result.label);
    Object.assign(row, { image, size, result, time: performance.now() });
    row.score.textContent = `${Math.round(result.score * 100)}%`;
  }
  dropRows(LINGER_MS);
}

function addRow(key, label) {
  const row = { score: element("span", { className: "quiet score" }) };
  const wrong = button("That’s wrong", `That’s wrong: not ${label}`, () => correct({ ...row }));
  row.node = element("li", {}, element("span", { className: "name" }, label), row.score, wrong);
  $("in-view").append(row.node);
  rows.set(key, row);
  return row;
}

function dropRows(olderThanMs) {
  for (const [key, row] of rows) {
    if (performance.now() - row.time >= olderThanMs) {
      row.node.remove();
      rows.delete(key);
    }
  }
}

/** Corrects on the very frame that showed the result, whatever the camera sees by now. */
async function correct({ image, size, result }) {
  const bitmap = await createImageBitmap(image);
  const still = element("div", { className: "picture" }, element("canvas"), element("div", { className: "boxes" }));
  draw(still, bitmap, size, result.box ? [result] : []);
  const text = "The robot will stop calling this by that name.";
  if (!(await choose(`Not “${result.label}”?`, text, { yes: "Correct it" }, still))) return;
  const box = (result.box ?? []).map((edge) => ["box", Math.round((edge * bitmap.width) / size[0])]);
  await call("POST", "correct", { query: [["label", result.label], ...box], body: image });
  toast(`Noted: that is not “${result.label}”.`);
}

$("try-photo").onclick = reporting(async () => {
  const [photo] = await pickFiles("image/*");
  const prediction = await ask("POST", "predict", { body: photo });
  showingPhoto = true;
  dropRows(0);
  await show(photo, prediction);
});

export async function watch() {
  for (let seen = 0; ; ) {
    if (document.hidden) {
      await sleep(300);
      continue;
    }
    try {
      const response = await call("GET", "frame", { query: { seen }, signal: AbortSignal.timeout(15000) });
      const prediction = JSON.parse(response.headers.get("X-Prediction"));
      await show(await response.blob(), prediction);
      seen = prediction.serial;
      showingPhoto = false;
    } catch (error) {
      if (!showingPhoto) {
        $("picture").hidden = true;
        $("no-picture").hidden = false;
        $("why").textContent = error.message;
        dropRows(0);
      }
      await sleep(1000);
    }
  }
}
