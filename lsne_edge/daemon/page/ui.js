// Small pieces of interface. Labels only ever enter the page as text nodes.

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const count = (number, one, many = `${one}s`) => `${number} ${number === 1 ? one : many}`;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(text, description, action) {
  const node = element("button", { type: "button", className: "plain", onclick: reporting(action) }, text);
  node.setAttribute("aria-label", description);
  return node;
}

let toastTimer;
export function toast(message, failed = false) {
  $("toast").textContent = message;
  $("toast").classList.toggle("failed", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), failed ? 10000 : 4000);
}

/** Wraps an action so that its failure is shown. */
export const reporting = (action) => () => action().catch((error) => toast(error.message, true));

/** A modal question. Resolves to the key of the chosen answer, or "" if cancelled. */
export function choose(title, text, answers, ...extra) {
  const dialog = $("dialog");
  $("dialog-title").textContent = title;
  $("dialog-text").textContent = text;
  $("dialog-extra").replaceChildren(...extra);
  $("dialog-choices").replaceChildren(
    element("button", { type: "button", onclick: () => dialog.close("") }, "Cancel"),
    ...Object.entries(answers).map(([value, name]) => element("button", { value, className: "primary" }, name)),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

export function pickFiles(accept, multiple = false) {
  const input = element("input", { type: "file", accept, multiple });
  input.click();
  return new Promise((resolve) => (input.onchange = () => resolve([...input.files])));
}

export async function download(response, name) {
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
