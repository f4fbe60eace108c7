// The list of known classes, and everything that edits or moves them.

import { ask, call } from "./api.js";
import { teach } from "./teach.js";
import { $, button, choose, count, download, element, pickFiles, reporting, toast } from "./ui.js";

async function rename(label) {
  const input = element("input", { value: label, required: true, ariaLabel: "New name" });
  const answer = choose(`Rename “${label}”`, "", { yes: "Rename" }, input);
  input.select();
  if (await answer) await call("POST", "rename", { json: { old: label, new: input.value } });
}

async function forget(label) {
  if (!(await choose(`Forget “${label}”?`, "Undo brings it back until the next change.", { yes: "Forget" }))) return;
  await call("DELETE", "classes", { query: { label } });
  $("undo").focus();
  toast(`Forgot “${label}”.`);
}

async function teachMore(label) {
  $("name").value = label;
  $("parent").value = "";
  await teach();
}

function row({ label, kind, frames, parent }) {
  const detail = count(frames, "frame") + (parent ? ` · a kind of ${parent}` : "");
  const actions = [
    button("More", `More samples of ${label}`, () => teachMore(label)),
    button("Rename", `Rename ${label}`, () => rename(label)),
  ];
  if (kind === "taught") actions.push(button("Forget", `Forget ${label}`, () => forget(label)));
  const name = element("span", { className: "name" }, label);
  return element("li", {}, element("div", {}, name, element("small", { className: "quiet" }, detail)), ...actions);
}

export async function showClasses() {
  const classes = await ask("GET", "classes");
  const [taught, base] = ["taught", "base"].map((kind) => classes.filter((entry) => entry.kind === kind));
  const hadFocus = document.activeElement.closest("#memory li");
  $("taught").replaceChildren(...taught.map(row));
  $("base").hidden = !base.length;
  $("base").querySelector("summary").textContent = count(base.length, "base class", "base classes");
  $("base").querySelector("ul").replaceChildren(...base.map(row));
  if (hadFocus) $("undo").focus();
  $("export").disabled = !taught.length;
  $("export-onnx").disabled = !classes.length;

  const options = () => classes.map(({ label }) => new Option(label, label));
  const parent = $("parent").value;
  $("labels").replaceChildren(...options());
  $("parent").replaceChildren(new Option("nothing else", ""), ...options());
  if (classes.some(({ label }) => label === parent)) $("parent").value = parent;
}

$("undo").onclick = reporting(async () => toast(`Undone: ${(await ask("POST", "undo")).undone}`));

$("export").onclick = reporting(async () => download(await call("GET", "export/classes"), "classes.npz"));

$("export-onnx").onclick = reporting(async () => {
  const response = await call("GET", "export/onnx").catch(async (error) => {
    if (!error.message.includes("masked")) throw error;
    if (!(await choose("Export for masked crops?", error.message, { yes: "I will supply masked crops" }))) return null;
    return call("GET", "export/onnx", { query: { masked_crops: true } });
  });
  if (response) await download(response, "network.onnx");
});

$("import").onclick = reporting(async () => {
  const [body] = await pickFiles(".npz");
  const answer = await ask("POST", "import", { body }).catch(async (error) => {
    if (error.status !== 409) throw error;
    const answers = { skip: "Keep mine", merge: "Merge", replace: "Replace mine" };
    const on_clash = await choose("Some names are taken", error.message, answers);
    return on_clash && ask("POST", "import", { body, query: { on_clash } });
  });
  if (answer) toast(`Imported ${count(answer.imported.length, "class", "classes")}.`);
});
