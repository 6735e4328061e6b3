import { createBLAKE3 } from "hash-wasm";
import type { Source } from "../source.js";
import { halvesOf } from "./halves.js";

/** Hashes and keys are in hexadecimal, as the API has them. */
export interface Digest {
  hash: string;
  /** Only of more than 1 KiB. */
  halves?: [string, string];
}

const READ_BYTES = 4 << 20;

/** The BLAKE3 of `source`, computed on this thread. */
export async function digest(
  source: Source,
  key: string | undefined,
  onBytes: (done: number) => void,
): Promise<Digest> {
  const keyBytes = key ? Uint8Array.from(key.match(/../g) ?? [], (pair) => parseInt(pair, 16)) : undefined;
  const hasher = await createBLAKE3(256, keyBytes);
  let done = 0;
  // Even an empty source is read once, since that is how a browser tells that it is no file.
  do {
    const bytes = new Uint8Array(await (await source.slice(done, done + READ_BYTES)).arrayBuffer());
    if (bytes.length < Math.min(READ_BYTES, source.size - done)) throw new Error("the file is shorter than it was");
    hasher.update(bytes);
    onBytes((done += bytes.length));
  } while (done < source.size);
  const halves = halvesOf(hasher.save());
  return { hash: hasher.digest(), halves };
}
