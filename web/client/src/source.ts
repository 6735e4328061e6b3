/** What is uploaded. */

import { StowageError } from "./error.js";

/** A `Blob`, a `File`, or what `openFile` in `@stowage/client/node` gives. */
export interface Source {
  readonly size: number;
  /** In milliseconds since 1970. */
  readonly lastModified?: number;
  slice(start: number, end: number): Blob | Promise<Blob>;
}

/** Unlike `instanceof`, this also knows one from another frame. */
export function isBlob(source: Source): source is Blob {
  return "arrayBuffer" in source;
}

const MARK = "the end of the Blob";

/**
 * In Node 26.10, `openAsBlob` gives a file's size modulo 4 GiB, so its start would be hashed, verified and filed as all
 * of it. The bytes are all there, though, and push back whatever is put after them.
 */
export async function checkSize(source: Source): Promise<void> {
  if (!isBlob(source) || (await new Blob([source, MARK]).slice(source.size).text()) === MARK) return;
  throw new StowageError(
    "too_large",
    "the Blob is larger than it says, as one from `openAsBlob` is from 4 GiB up: use `openFile` from @stowage/client/node",
  );
}
