// Uploads one file with tus-js-client, resuming if it can, and prints the requests that it made.
// Its argument is JSON: {url, owner, token, file, memory, options, plain?, stream?, exitAfterChunks?, failFrom?}.

import { createReadStream, readFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { FileUrlStorage, Upload } from "tus-js-client";
import { settings } from "./settings.mjs";

const job = JSON.parse(process.argv[2]);
const documented = settings(job.url, job.owner, () => job.token);
const { endpoint, chunkSize } = documented;
const base = job.plain ? { endpoint, chunkSize, headers: { Authorization: `Bearer ${job.token}` } } : documented;
const requests = [];
let chunks = 0;

function finish(error) {
  console.log(JSON.stringify({ url: upload.url, requests, error: error?.message }));
  process.exit();
}

// Fails the next reads of the upload's record.
async function injectFault() {
  const rule = { ...job.failFrom.rule, containing: `SEG#id#${upload.url.split("/").pop()}` };
  const headers = { "Content-Type": "application/json" };
  await fetch(job.failFrom.faults, { method: "POST", headers, body: JSON.stringify(rule) });
}

const source = job.stream ? createReadStream(job.file).pipe(new PassThrough()) : readFileSync(job.file);
const upload = new Upload(source, {
  ...base,
  ...job.options,
  urlStorage: new FileUrlStorage(job.memory),
  async onBeforeRequest(request) {
    if (requests.length === job.failFrom?.request) await injectFault();
    await base.onBeforeRequest?.(request);
  },
  async onAfterResponse(request, response) {
    const offset = Number(request.getHeader("Upload-Offset") ?? response.getHeader("Upload-Offset") ?? 0);
    requests.push([request.getMethod(), response.getStatus(), offset]);
    if (request.getMethod() === "PATCH" && ++chunks >= job.exitAfterChunks) {
      if ((await upload.findPreviousUploads()).length > 0) finish();
    }
    await base.onAfterResponse?.(request, response);
  },
  onError: finish,
  onSuccess: () => setTimeout(whenForgotten),
});

// The client does not wait for its own removal of the stored URL.
async function whenForgotten() {
  if (base.removeFingerprintOnSuccess && (await upload.findPreviousUploads()).length > 0) setTimeout(whenForgotten, 10);
  else finish();
}

const [previous] = await upload.findPreviousUploads();
if (previous) upload.resumeFromPreviousUpload(previous);
upload.start();
