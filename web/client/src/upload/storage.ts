/** Single attempts at presigned requests. These go straight to S3 and never carry the token. */

import { StowageError } from "../error.js";
import type { Part } from "../types.js";

/** A transfer may take as long as it likes, but not stand still for longer than this. */
const STALL_TIMEOUT_MS = 120_000;

interface Reply {
  status: number;
  text: string;
}

type Put = (part: Part, bytes: Blob, signal: AbortSignal, onBytes: (sent: number) => void) => Promise<Reply>;

export async function putPart(...[part, bytes, signal, onBytes]: Parameters<Put>): Promise<void> {
  const put = typeof XMLHttpRequest === "undefined" ? withFetch : withProgress;
  const { status, text } = await put(part, bytes, signal, onBytes).catch(() => {
    signal.throwIfAborted();
    throw new StowageError("network", `${new URL(part.url).host} could not be reached`);
  });
  // The URL is write-once, so a failed precondition means that an earlier attempt got through.
  if (status < 300 || status === 412) return;
  // Only the code is kept, since the rest of S3's document can repeat the signed request.
  const code = /<Code>(\w+)<\/Code>/.exec(text)?.[1] ?? "no error code";
  throw new StowageError("storage", `storage answered with status ${status} (${code})`, { status });
}

const withFetch: Put = async ({ url, headers }, body, signal) => {
  const response = await fetch(url, { method: "PUT", headers, body, signal });
  return { status: response.status, text: await response.text() };
};

/** A browser's `fetch` tells nothing of an upload's progress. */
const withProgress: Put = ({ url, headers }, body, signal, onBytes) =>
  new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = (): void => request.abort();
    let stall = setTimeout(abort, STALL_TIMEOUT_MS);
    request.upload.onprogress = ({ loaded }) => {
      clearTimeout(stall);
      stall = setTimeout(abort, STALL_TIMEOUT_MS);
      onBytes(loaded);
    };
    request.onloadend = () => {
      clearTimeout(stall);
      signal.removeEventListener("abort", abort);
      if (request.status) resolve({ status: request.status, text: request.responseText });
      else reject(new Error("no reply came"));
    };
    signal.addEventListener("abort", abort);
    request.open("PUT", url);
    for (const [name, value] of Object.entries(headers)) {
      // A browser sets this one itself, and complains if it is told to.
      if (name !== "content-length") request.setRequestHeader(name, value);
    }
    request.send(body);
  });
