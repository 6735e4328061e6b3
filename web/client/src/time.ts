/** Waiting: between attempts, and between looks at work that goes on in the background. */

const FIRST_RETRY_MS = 250;
export const LONGEST_RETRY_MS = 30_000;
const SHORTEST_POLL_MS = 150;
const LONGEST_POLL_MS = 5000;

/** Runs `start` until it calls back or `signal` aborts, and then the clean-up that it returned. */
export function waitFor(start: (done: () => void) => () => void, signal?: AbortSignal): Promise<void> {
  return new Promise<void>((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cleanUp();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cleanUp = start(finish);
    signal?.addEventListener("abort", finish);
  }).then(() => signal?.throwIfAborted());
}

export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return waitFor((done) => {
    const timer = setTimeout(done, milliseconds);
    return () => clearTimeout(timer);
  }, signal);
}

/** Waits before retry number `retry`, counted from 0. */
export function backOff(retry: number, signal?: AbortSignal, atLeastMs = 0): Promise<void> {
  const delay = FIRST_RETRY_MS * 2 ** retry * (0.5 + Math.random() / 2);
  return sleep(Math.min(Math.max(delay, atLeastMs), LONGEST_RETRY_MS), signal);
}

/** Pauses for a share of the time waited so far: the answer is never late by much, and a long wait costs few calls. */
export function pollPause(since: number, signal?: AbortSignal, share = 1 / 3): Promise<void> {
  return sleep(Math.min(Math.max((Date.now() - since) * share, SHORTEST_POLL_MS), LONGEST_POLL_MS), signal);
}

/** Never true in Node, which cannot tell. */
export function isOffline(): boolean {
  return typeof navigator !== "undefined" && navigator.onLine === false;
}

export function backOnline(signal: AbortSignal): Promise<void> {
  return waitFor((done) => {
    addEventListener("online", done);
    return () => removeEventListener("online", done);
  }, signal);
}
