// The interfaces that run under Node. Usage: node clients.mjs http|typescript|tus JOB PATH...

import { createReadStream, createWriteStream, mkdirSync, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

const { STOWAGE_URL: url, STOWAGE_TOKEN: token } = process.env;
const [FILES_AT_ONCE, PARTS_AT_ONCE] = [16, 8];

async function each(items, atOnce, work) {
  const rest = items.values();
  const lane = async () => {
    for (const item of rest) await work(item);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
}

async function accepted(request) {
  const response = await request;
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  return response;
}

async function call(method, route, body) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await accepted(fetch(`${url}/v1${route}`, { method, headers, body: JSON.stringify(body) }));
  return response.status === 204 ? undefined : response.json();
}

async function untilAvailable(id) {
  for (const since = Date.now(); ;) {
    await sleep(Math.min(Math.max(100, (Date.now() - since) / 3), 1000));
    const { state, error } = await call("GET", `/uploads/${id}`);
    if (error) throw new Error(error.detail);
    if (state === "available" || state === "done") return;
  }
}

// What someone would write from the API's manual alone: no hashing, and no retries.
const http = () => ({
  uploadsAtOnce: FILES_AT_ONCE,
  async upload(local, path) {
    let { id, parts, stages } = await call("POST", "/uploads", { path, size: statSync(local).size });
    // Not by `openAsBlob`, which in Node 26.10 gives a size modulo 4 GiB.
    const put = ({ url, headers, offset, size }) => {
      const body = createReadStream(local, { start: offset, end: offset + size - 1, highWaterMark: 1 << 20 });
      return accepted(fetch(url, { method: "PUT", headers, body, duplex: "half" }));
    };
    while (parts.length > 0) {
      await each(parts, PARTS_AT_ONCE, put);
      parts = stages.assemble ? (await call("GET", `/uploads/${id}/parts`)).parts : [];
    }
    if (stages.assemble) await call("POST", `/uploads/${id}/complete`);
    await untilAvailable(id);
  },
  find: (path) => call("GET", `/files?${new URLSearchParams({ path })}`),
  async *children(id) {
    for (let cursor = ""; cursor !== null;) {
      const page = await call(
        "GET",
        `/files/${id}/children?${new URLSearchParams({ limit: 500, ...(cursor && { cursor }) })}`,
      );
      yield* page.items;
      cursor = page.cursor;
    }
  },
  download: (id) => call("GET", `/files/${id}/download`),
  move: (id, path) => call("POST", `/files/${id}/move`, { path }),
  trash: (id) => call("DELETE", `/files/${id}`),
});

async function typescript() {
  const { Stowage } = await import("../../../web/client/dist/index.js");
  const { openFile } = await import("../../../web/client/dist/node.js");
  const stowage = new Stowage({ url, token });
  return Object.assign(stowage.files, {
    // The library has its own queue. This only bounds the uploads that wait in it.
    uploadsAtOnce: 200,
    upload: async (local, path) => stowage.upload(await openFile(local), path).result,
  });
}

async function tus() {
  const { settings } = await import("../../tus/settings.mjs");
  const { Upload } = createRequire(new URL("../../tus/", import.meta.url))("tus-js-client");
  return {
    uploadsAtOnce: FILES_AT_ONCE,
    async upload(local, path) {
      const options = { ...settings(url, "", () => token), metadata: { path } };
      const upload = await new Promise((resolve, onError) => {
        const upload = new Upload(createReadStream(local), { ...options, onError, onSuccess: () => resolve(upload) });
        upload.start();
      });
      await untilAvailable(upload.url.split("/").pop());
    },
  };
}

function localFiles(local, remote) {
  if (statSync(local).isFile()) return [[local, remote]];
  return readdirSync(local).flatMap((name) => localFiles(`${local}/${name}`, `${remote}/${name}`));
}

async function remoteFiles(client, { id, kind }, local) {
  if (kind === "file") return [[id, local]];
  mkdirSync(local);
  const files = [];
  for await (const child of client.children(id))
    files.push(...(await remoteFiles(client, child, `${local}/${child.name}`)));
  return files;
}

const jobs = {
  upload: (client, local, remote) =>
    each(localFiles(local, remote), client.uploadsAtOnce, (file) => client.upload(...file)),
  async download(client, remote, local) {
    await each(await remoteFiles(client, await client.find(remote), local), FILES_AT_ONCE, async ([id, local]) => {
      const { body } = await accepted(fetch((await client.download(id)).url));
      await pipeline(body, createWriteStream(local));
    });
  },
  async list(client, path) {
    for await (const { name } of client.children((await client.find(path)).id)) console.log(name);
  },
  move: async (client, from, to) => client.move((await client.find(from)).id, to),
  delete: async (client, path) => client.trash((await client.find(path)).id),
};

const [name, job, ...paths] = process.argv.slice(2);
await jobs[job](await { http, typescript, tus }[name](), ...paths);
