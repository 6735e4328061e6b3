import { type Digest, digest } from "./digest.js";

export interface Job {
  source: Blob;
  key?: string;
}

export type Report = { bytes: number } | { digest: Digest } | { error: Error };

const report: (report: Report) => void = postMessage;

addEventListener("message", ({ data: { source, key } }: MessageEvent<Job>) => {
  digest(source, key, (bytes) => report({ bytes })).then(
    (digest) => report({ digest }),
    (error: Error) => report({ error }),
  );
});
