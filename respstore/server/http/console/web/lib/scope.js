// The lifetime of a page or of a part of one. Ending it stops its requests and its polling.

export class Scope {
  #controller = new AbortController();

  constructor(parent) {
    this.signal = parent
      ? AbortSignal.any([parent.signal, this.#controller.signal])
      : this.#controller.signal;
  }

  end() {
    this.#controller.abort();
  }

  /** Call `load` now and then again and again while the tab is visible. Returns a way to call it at once. */
  poll(intervalMs, load, showError) {
    let timer;
    let running = Promise.resolve();
    const once = async () => {
      clearTimeout(timer);
      if (this.signal.aborted) return;
      let isForbidden = false;
      try {
        await load();
        showError(null);
      } catch (error) {
        if (!this.signal.aborted) showError(error);
        // Each further try would only add a line to the ACL log.
        isForbidden = error.code === "NOPERM";
      }
      if (!isForbidden) timer = setTimeout(whenVisible, intervalMs);
    };
    // One at a time, so that an older answer never replaces a newer one.
    const refresh = () => (running = running.then(once));
    const whenVisible = () =>
      document.hidden && !this.signal.aborted ? (timer = setTimeout(whenVisible, 250)) : refresh();
    refresh();
    return refresh;
  }
}
