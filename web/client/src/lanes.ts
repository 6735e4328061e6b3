import { waitFor } from "./time.js";

/** Lets a fixed number of tasks run at once, in the order that they came. */
export class Lanes {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(readonly count: number) {
    this.#free = count;
  }

  async run<T>(task: () => Promise<T>, signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    let hasLane = this.#free > 0;
    try {
      if (hasLane) this.#free--;
      else
        await waitFor((done) => {
          const take = (): void => {
            hasLane = true;
            done();
          };
          this.#waiting.add(take);
          return () => this.#waiting.delete(take);
        }, signal);
      return await task();
    } finally {
      if (hasLane) this.#handOn();
    }
  }

  #handOn(): void {
    const [next] = this.#waiting;
    if (next) next();
    else this.#free++;
  }
}
