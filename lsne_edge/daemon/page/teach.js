// The teaching form: guidance while recording, then the report.

import { ask } from "./api.js";
import { $, element, pickFiles } from "./ui.js";

let hasCamera = true;
let lesson = null; // the AbortController of this page's own lesson

export function useCamera(available) {
  hasCamera = available;
  $("from-photos").hidden = !available;
  $("hint").textContent = available
    ? "Start with the object out of view, then follow the prompts. A known name gets more samples."
    : "Choose a few photos of it. A known name gets more samples.";
}

/** Shows a lesson's progress, whoever started it. */
export function guide(step) {
  $("guide").hidden = !step || step.phase === "ended";
  if ($("guide").hidden) return;
  const message = step.phase === "learning" ? `Learning “${step.label}”…` : step.message;
  if ($("guide-message").textContent !== message) $("guide-message").textContent = message;
  if (step.phase === "learning") $("guide-progress").removeAttribute("value");
  else $("guide-progress").value = step.progress;
  $("cancel").disabled = step.phase === "learning";
}

function showReport(report) {
  $("report-title").textContent = `Learned “${report.label}”`;
  const pictures = report.cutouts.map((jpeg) => element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "" }));
  $("cutouts").replaceChildren(...pictures.slice(0, 16));
  const inAll = report.total_frames > report.frames ? `, ${report.total_frames} in all` : "";
  $("report-frames").textContent = `${report.frames} used${inAll}`;
  $("report-kind").textContent = report.learned_as;
  $("report-confusable").textContent = report.confusable ?? "nothing else it knows";
  $("report-advice").textContent = [report.advice, ...report.skipped].join(" ").trim();
  $("report-advice").classList.toggle("attention", report.more_views_would_help || report.skipped.length > 0);
  $("report").hidden = false;
}

function setBusy(busy, cancellable) {
  $("start").disabled = $("from-photos").disabled = $("name").readOnly = busy;
  $("start").hidden = cancellable;
  $("cancel").hidden = !cancellable;
  $("cancel").disabled = false;
}

async function learn(route, request) {
  lesson = new AbortController();
  setBusy(true, route === "capture");
  $("report").hidden = true;
  $("teach-error").textContent = "";
  try {
    showReport(await ask("POST", route, { ...request, signal: lesson.signal }));
    $("name").value = $("parent").value = "";
  } catch (error) {
    if (!lesson.signal.aborted) $("teach-error").textContent = error.message;
  } finally {
    lesson = null;
    setBusy(false, false);
    guide(null);
    // Keep a keyboard user's place, but raise no on-screen keyboard over the report.
    if (matchMedia("(pointer: fine)").matches) $("name").focus();
  }
}

async function teachFromPhotos() {
  if (!$("teach").reportValidity()) return;
  const photos = await pickFiles("image/*,.heic,.heif", true);
  const body = new FormData();
  body.append("label", $("name").value);
  if ($("parent").value) body.append("parent", $("parent").value);
  for (const photo of photos) body.append("frames", photo);
  guide({ phase: "learning", label: $("name").value });
  await learn("teach", { body });
}

export function teach() {
  if (lesson || !$("teach").reportValidity()) return;
  if (!hasCamera) return teachFromPhotos();
  $("stage").scrollIntoView({ block: "nearest" });
  return learn("capture", { json: { label: $("name").value, parent: $("parent").value || null } });
}

$("teach").onsubmit = (event) => {
  event.preventDefault();
  teach();
};
$("from-photos").onclick = teachFromPhotos;
$("cancel").onclick = () => lesson?.abort();
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !$("dialog").open && !$("cancel").hidden) $("cancel").click();
});
