/** Hashing that keeps off a page's own thread. */

import { sourceChanged } from "../error.js";
import { checkSize, isBlob, type Source } from "../source.js";
import type { Digest } from "./digest.js";
import type { Job, Report } from "./worker.js";

interface Hashing {
  key?: string;
  signal: AbortSignal;
  onBytes: (done: number) => void;
}

/** Starting a worker takes longer than hashing a photo, so each is kept for the next file. */
const idleWorkers: Worker[] = [];

export async function hash(source: Source, hashing: Hashing): Promise<Digest> {
  hashing.signal.throwIfAborted();
  try {
    const fitsWorker = typeof Worker !== "undefined" && isBlob(source);
    return await (fitsWorker ? inWorker(source, hashing) : onThisThread(source, hashing));
  } catch (error) {
    hashing.signal.throwIfAborted();
    throw error instanceof DOMException ? sourceChanged(error) : error;
  }
}

async function onThisThread(source: Source, { key, signal, onBytes }: Hashing): Promise<Digest> {
  await checkSize(source);
  const { digest } = await import("./digest.js");
  return digest(source, key, (done) => {
    signal.throwIfAborted();
    onBytes(done);
  });
}

async function inWorker(source: Blob, { key, signal, onBytes }: Hashing): Promise<Digest> {
  const worker = idleWorkers.pop() ?? new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  const listening = new AbortController();
  try {
    const digest = await new Promise<Digest>((resolve, reject) => {
      signal.addEventListener("abort", () => reject(new Error("stopped")), { signal: listening.signal });
      worker.onerror = () => reject(new Error("the worker that hashes files could not be loaded"));
      worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
        if ("bytes" in report) onBytes(report.bytes);
        else if ("digest" in report) resolve(report.digest);
        else reject(report.error);
      };
      worker.postMessage({ source, key } satisfies Job);
    });
    idleWorkers.push(worker);
    return digest;
  } catch (error) {
    worker.terminate();
    throw error;
  } finally {
    listening.abort();
  }
}
