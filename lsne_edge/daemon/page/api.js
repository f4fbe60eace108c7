// Talking to the daemon. The token arrives in the link's fragment, which browsers never send to a server.

export function useToken(linkOrToken) {
  const [, inLink] = linkOrToken.split("#token=");
  sessionStorage.setItem("token", inLink ? decodeURIComponent(inLink) : linkOrToken.trim());
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** Resolves to the response, or throws an Error with the daemon's message and `status`. */
export async function call(method, route, { query = [], json, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }
  const url = `v1/${route}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { method, headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The robot does not answer.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export const ask = async (...request) => (await call(...request)).json();

/** Yields `connected`, then the daemon's events. EventSource cannot send the token. */
export async function* events(...types) {
  const response = await call("GET", "events", { query: types.map((type) => ["type", type]) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  yield { type: "connected" };
  let pending = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (pending + chunk.value).split("\n");
    pending = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}
