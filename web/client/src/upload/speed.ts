const WINDOW_MS = 5000;
/** Sockets swallow their first bytes at once, so a shorter time says nothing. */
const SHORTEST_MS = 500;

/** Bytes per second, over the last few seconds. */
export class Speedometer {
  readonly #samples = [{ at: performance.now(), total: 0 }];
  #total = 0;

  add(bytes: number): number | undefined {
    const at = performance.now();
    this.#samples.push({ at, total: (this.#total += Math.max(bytes, 0)) });
    while (this.#samples[1]!.at < at - WINDOW_MS) this.#samples.shift();
    const oldest = this.#samples[0]!;
    return at - oldest.at < SHORTEST_MS ? undefined : ((this.#total - oldest.total) * 1000) / (at - oldest.at);
  }
}
