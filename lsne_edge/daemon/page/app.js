// Signs in, then keeps the page in step with the daemon.

import { ask, events, hasToken, useToken } from "./api.js";
import { showClasses } from "./classes.js";
import { guide, useCamera } from "./teach.js";
import { $, sleep } from "./ui.js";
import { watch } from "./watch.js";

function showHealth(text, tone) {
  if ($("health").textContent !== text) $("health").textContent = text;
  $("health").dataset.tone = tone;
}

async function showStatus() {
  const status = await ask("GET", "status");
  const noCamera = status.camera === "none";
  if (status.status !== "ok") showHealth(status.status, "bad");
  else showHealth(noCamera ? "No camera" : "Live", noCamera ? "" : "good");
  const rate = status.fps ? `${status.fps.toFixed(0)} fps` : "";
  $("engine").textContent = [status.model, status.provider, status.precision, rate].filter(Boolean).join(" · ");
  $("try-photo").hidden = !noCamera;
  useCamera(!noCamera);
  return status;
}

async function follow() {
  for (;;) {
    try {
      for await (const event of events("camera", "classes", "teaching")) {
        if (event.type === "teaching") guide(event);
        else if (event.type === "camera") await showStatus();
        else await showClasses();
        if (event.type === "connected") guide((await showStatus()).teaching);
      }
    } catch (error) {
      if (error.status === 401) return location.reload();
    }
    showHealth("Offline", "bad");
    await sleep(1000);
  }
}

async function start() {
  const refusal = hasToken() ? await showStatus().then(() => null, (error) => error) : { message: "" };
  $("login").hidden = !refusal;
  if (refusal) {
    showHealth("Locked", "");
    $("login-error").textContent = refusal.message;
    return $("token").focus();
  }
  document.querySelector("main").hidden = false;
  setInterval(() => document.hidden || showStatus().catch(() => showHealth("Offline", "bad")), 2000);
  follow();
  watch();
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  useToken($("token").value);
  start();
};
onhashchange = () => location.reload();
if (location.hash.startsWith("#token=")) {
  useToken(location.hash);
  history.replaceState(null, "", location.pathname);
}
start();
