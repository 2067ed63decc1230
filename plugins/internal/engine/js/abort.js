(function (go) {
  const failure = (name, message) => Object.assign(new Error(message), { name });
  const permit = Symbol(); // The AbortSignal constructor demands this symbol, so only this file can make signals.

  // abort aborts a signal, and every signal that AbortSignal.any derived from it.
  let abort;

  class AbortSignal {
    #aborted = false;
    #reason;
    #listeners = new Set();
    #followers = [];
    onabort = null;

    static {
      abort = (signal, reason = failure("AbortError", "This operation was aborted")) => {
        if (signal.#aborted) return;
        signal.#aborted = true;
        signal.#reason = reason;
        const event = { type: "abort", target: signal, currentTarget: signal };
        for (const listener of [signal.onabort, ...signal.#listeners]) {
          if (!listener || (listener !== signal.onabort && !signal.#listeners.has(listener))) continue;
          try {
            if (typeof listener === "function") listener.call(signal, event);
            else listener.handleEvent(event);
          } catch (err) {
            Promise.reject(err); // A listener's error is reported as unhandled, and the other listeners still run.
          }
        }
        signal.#listeners.clear();
        for (const follower of signal.#followers.splice(0)) abort(follower, reason);
      };
    }

    constructor(given) {
      if (given !== permit) throw new TypeError("a signal comes from an AbortController");
    }

    static abort(reason) {
      const signal = new AbortSignal(permit);
      abort(signal, reason);
      return signal;
    }

    static timeout(ms) {
      if (!(ms >= 0)) throw new TypeError("a timeout is a number of milliseconds, 0 or more");
      const signal = new AbortSignal(permit);
      go.setBackgroundTimeout(() => abort(signal, failure("TimeoutError", "The operation was aborted due to timeout")), ms);
      return signal;
    }

    static any(signals) {
      const sources = [...signals], done = sources.find((source) => source.#aborted);
      if (done) return AbortSignal.abort(done.#reason);
      const signal = new AbortSignal(permit);
      for (const source of sources) source.#followers.push(signal);
      return signal;
    }

    get aborted() { return this.#aborted; }
    get reason() { return this.#reason; }
    get [Symbol.toStringTag]() { return "AbortSignal"; }
    throwIfAborted() { if (this.#aborted) throw this.#reason; }

    // A signal aborts once, so the option `once` changes nothing.
    addEventListener(type, listener, options) {
      if (type !== "abort" || options?.signal?.aborted) return;
      this.#listeners.add(listener);
      options?.signal?.addEventListener("abort", () => this.#listeners.delete(listener));
    }

    removeEventListener(type, listener) {
      if (type === "abort") this.#listeners.delete(listener);
    }
  }

  class AbortController {
    #signal = new AbortSignal(permit);

    get signal() { return this.#signal; }
    abort(reason) { abort(this.#signal, reason); }
  }

  return { AbortController, AbortSignal };
})
