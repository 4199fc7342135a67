// One search through a store's keys, which goes on only as far as it is asked to.

import { browse } from "../lib/stores.js";

export class KeyScan {
  entries = [];
  #keys = new Set();
  #cursor = "0";
  #isBusy = false;
  // How many of the keys were too long for a page to carry, and so are not among the entries.
  tooLong = 0;

  /** `onProgress` is called after each page, with the error if that failed. */
  constructor(store, options, signal, onProgress) {
    Object.assign(this, { store, options, signal, onProgress });
  }

  get isDone() {
    return this.#cursor === null;
  }

  get isBusy() {
    return this.#isBusy;
  }

  /** Go on until there are this many more entries, or no more keys. */
  async extend(wanted) {
    if (this.#isBusy || this.isDone || this.error) return;
    this.#isBusy = true;
    const goal = this.entries.length + wanted;
    while (this.#isBusy) {
      try {
        const page = await browse(this.store, this.#cursor, this.options, this.signal);
        this.#cursor = page.cursor;
        for (const entry of page.entries) this.add(entry);
      } catch (error) {
        this.error = error;
      }
      this.#isBusy = !this.isDone && !this.error && this.entries.length < goal;
      if (!this.signal.aborted) this.onProgress(this.error);
    }
  }

  add(entry, isFirst = false) {
    if (typeof entry.key !== "string") this.tooLong++;
    else if (!this.#keys.has(entry.key)) {
      this.#keys.add(entry.key);
      this.entries[isFirst ? "unshift" : "push"](entry);
    }
  }

  /** Replace what is known of a key that has been found. Null says that it has gone. */
  replace(key, entry) {
    if (!this.#keys.has(key)) return;
    const at = this.entries.findIndex((each) => each.key === key);
    if (entry) this.entries[at] = entry;
    else {
      this.entries.splice(at, 1);
      this.#keys.delete(key);
    }
  }
}
