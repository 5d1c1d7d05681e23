// Calls the server. Each call says which version of the network the page was drawn for.

export const token = new URLSearchParams(location.search).get("token");

const STALE = 409;
const BAD_INPUT = 422;

let version;

export function setVersion(newVersion) {
  version = newVersion;
}

// An error `isStale` if the server has another network, and `isRefusal` if the request was at fault.
export async function post(method, message = {}, signal = null) {
  const request = {
    method: "POST",
    body: JSON.stringify({ ...message, version }),
    headers: token ? { "X-Token": token } : {},
    signal,
  };
  const response = await fetch(`api/${method}`, request).catch(() => {
    throw new Error("The program that serves this page has stopped.");
  });
  if (response.ok) return response;
  const { error, conflict } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), {
    conflict,
    isStale: response.status === STALE,
    isRefusal: response.status === BAD_INPUT,
  });
}

export const call = async (method, message, signal) => (await post(method, message, signal)).json();
