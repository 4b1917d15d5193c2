// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

export const KEY = `freshdex-key:${location.pathname}`;

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export async function call(route, body, signal) {
  const headers = { "Content-Type": "application/json", "Freshdex-Key": localStorage.getItem(KEY) ?? "" };
  let data;
  try {
    const response = await fetch(`_/page/${route}`, { method: "POST", headers, body: JSON.stringify(body), signal });
    data = await response.json();
  } catch {
    throw new Refusal("offline", "The service does not answer. Run `freshdex ui` to start it.");
  }
  if (data.error) throw new Refusal(data.error.code, data.error.message);
  return data;
}

/** A line of calls in which only the latest counts: an earlier one is cancelled, and its reply is never shown. */
export class Latest {
  #current = null;

  get waiting() {
    return this.#current !== null;
  }

  cancel() {
    this.#current?.abort();
    this.#current = null;
  }

  /** Resolves to {data} or {error}, or to null if another call has overtaken this one. */
  async call(route, body) {
    this.cancel();
    const mine = (this.#current = new AbortController());
    const outcome = await call(route, body, mine.signal).then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (mine !== this.#current) return null;
    this.#current = null;
    return outcome;
  }
}
