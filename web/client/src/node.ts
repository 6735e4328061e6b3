/** Files on disk, for Node. */

/// <reference types="node" />

import type { Stats } from "node:fs";
import { open, stat } from "node:fs/promises";
import { sourceChanged } from "./error.js";
import type { Source } from "./source.js";

/** A file of any size to upload, with its modification time. It is open only while a piece of it is read. */
export async function openFile(path: string | URL): Promise<Source> {
  const seen = await stat(path);
  if (!seen.isFile()) throw new Error(`${String(path)} is not a regular file`);
  const slice = (start: number, end: number): Promise<Blob> =>
    read(path, seen, start, Math.min(end, seen.size)).catch((cause: NodeJS.ErrnoException) => {
      throw cause.code === "ENOENT" ? sourceChanged(cause) : cause;
    });
  return { size: seen.size, lastModified: seen.mtimeMs, slice };
}

async function read(path: string | URL, seen: Stats, start: number, end: number): Promise<Blob> {
  const file = await open(path);
  try {
    const bytes = new Uint8Array(end - start);
    for (let done = 0; done < bytes.length;) {
      const { bytesRead } = await file.read(bytes, done, bytes.length - done, start + done);
      if (bytesRead === 0) throw sourceChanged();
      done += bytesRead;
    }
    // Checked afterwards, so that no byte from a later state of the file is ever sent.
    const { size, mtimeMs } = await file.stat();
    if (size !== seen.size || mtimeMs !== seen.mtimeMs) throw sourceChanged();
    return new Blob([bytes]);
  } finally {
    await file.close();
  }
}
