/** Sending the parts that an upload lacks, several at once. */

import { reply } from "../connection.js";
import { hasCode, sourceChanged, StowageError } from "../error.js";
import type { Source } from "../source.js";
import { backOff, backOnline, isOffline } from "../time.js";
import type { Part } from "../types.js";
import type { Context } from "./context.js";
import { putPart } from "./storage.js";

/** URLs last 15 minutes. One that has waited this long for its turn is renewed rather than tried. */
const URL_TRUSTED_MS = 600_000;

export interface Sending {
  context: Context;
  id: string;
  source: Source;
  signal: AbortSignal;
  /** Is told of bytes that are stored or on their way; a negative number if they were lost. */
  advance: (bytes: number, how: "sent" | "found") => void;
}

/** Sends `first` and every missing part after them. Without `first`, asks which are missing. */
export async function sendParts(sending: Sending, first?: Part[]): Promise<void> {
  let batch = first ?? (await partsAfter(sending, 0));
  let reached = 0;
  for (let last; (last = batch.at(-1)); batch = await partsAfter(sending, last.number)) {
    for (const part of batch) {
      // What lies between the missing parts is stored already.
      sending.advance(part.offset - reached, "found");
      reached = part.offset + part.size;
    }
    await sendBatch(sending, batch);
    if (reached >= sending.source.size) return;
  }
}

/** Takes parts one by one, so that a small file need not queue behind all the parts of a large one. */
async function sendBatch(sending: Sending, batch: Part[]): Promise<void> {
  const { partLanes } = sending.context;
  const failure = new AbortController();
  const signal = AbortSignal.any([sending.signal, failure.signal]);
  const [waiting, signedAt] = [[...batch], Date.now()];
  const work = async (): Promise<void> => {
    for (let part; (part = waiting.shift());) {
      await partLanes.run(sendPart.bind(null, { ...sending, signal }, part, signedAt), signal);
    }
  };
  await Promise.all(Array.from({ length: partLanes.count }, () => work().catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();
}

async function sendPart(sending: Sending, part: Part, signedAt: number): Promise<void> {
  const { context, source, signal, advance } = sending;
  const bytes = await source.slice(part.offset, part.offset + part.size);
  // The delays double, so a transfer that is under way holds out far longer than a single call.
  const retries = Math.ceil(context.retries * 1.5);
  let renew = Date.now() - signedAt > URL_TRUSTED_MS;
  for (let retry = 0; ; renew = true) {
    let counted = 0;
    const count = (sent: number): void => {
      advance(sent - counted, "sent");
      counted = sent;
    };
    try {
      const fresh = renew ? (await partsAfter(sending, part.number - 1))[0] : part;
      if (fresh?.number !== part.number) return advance(part.size, "found");
      await putPart(fresh, bytes, signal, count);
      return count(part.size);
    } catch (error) {
      count(0);
      if (!(error instanceof StowageError) || signal.aborted) throw error;
      await checkUnchanged(bytes);
      // S3 reports an expired URL, an idle connection and a race between writers as 400, 403 and 409. It may also hang
      // up on an expired URL before its reply can be read, so every retry gets a fresh one.
      const mayPass = error.isTransient || (error.code === "storage" && !(renew && error.status === 403));
      if (error.code === "network" && isOffline()) await backOnline(signal);
      else if (mayPass && retry < retries) await backOff(retry++, signal);
      else throw error;
    }
  }
}

/** None, if the upload was meanwhile completed or aborted from elsewhere. Its status then tells which. */
async function partsAfter({ context, id, signal }: Sending, after: number): Promise<Part[]> {
  try {
    const params = { path: { id }, query: { after } };
    return (await reply(context.api.GET("/v1/uploads/{id}/parts", { params, signal }))).parts;
  } catch (error) {
    if (hasCode(error, "upload_closed")) return [];
    throw error;
  }
}

/** A browser refuses to read a file that has changed, but makes that look like a fault of the network. */
async function checkUnchanged(bytes: Blob): Promise<void> {
  try {
    await bytes.slice(0, 1).arrayBuffer();
  } catch (cause) {
    throw sourceChanged(cause);
  }
}
