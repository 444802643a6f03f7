// Talks to the daemon. The key goes only into the Authorization header, and is kept only for this tab.

// Whatever prefix a proxy has put before /ui is before the other routes too.
const scripts = new URL("..", import.meta.url);
const root = scripts.origin + scripts.pathname;
const KEY_ITEM = `hotshape key for ${root}`;

// A browser that is set to block storage throws at any use of it.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let key = withStorage((storage) => storage.getItem(KEY_ITEM));

export const hasKey = () => key !== null;

// null forgets it.
export function setKey(given) {
  key = given;
  withStorage((storage) =>
    given === null ? storage.removeItem(KEY_ITEM) : storage.setItem(KEY_ITEM, given),
  );
}

export const urlOf = (path) => root + path;
export const modelPath = ({ name, version }) => `models/${encodeURIComponent(name)}/versions/${version}`;

// `status` is 0 if no answer came.
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

function messageIn(text) {
  try {
    return JSON.parse(text).error;
  } catch {
    return undefined; // a proxy's own page
  }
}

// Gives the text of a 200, and otherwise throws a Failure. With a body it is a POST.
export async function ask(path, { body, patienceMs } = {}) {
  let response, text;

  try {
    response = await fetch(urlOf(path), {
      method: body === undefined ? "GET" : "POST",
      headers: {
        ...(key && { Authorization: `Bearer ${key}` }),
        ...(body && { "Content-Type": body.type || "application/json" }),
      },
      body,
      cache: "no-store",
      signal: patienceMs && AbortSignal.timeout(patienceMs),
    });
    text = await response.text();
  } catch {
    throw new Failure(0, "the server does not answer");
  }
  if (!response.ok)
    throw new Failure(response.status, messageIn(text) ?? `the answer was HTTP ${response.status}`);
  return text;
}

export async function askJson(path, options) {
  const text = await ask(path, { patienceMs: 60_000, ...options });

  try {
    return JSON.parse(text);
  } catch {
    throw new Failure(0, "something other than the server answers");
  }
}
