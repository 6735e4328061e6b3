/** Files on disk, from Node. */

import { blake3 } from "hash-wasm";
import { appendFileSync, openAsBlob, rmSync, truncateSync, utimesSync } from "node:fs";
import { openFile } from "../client/src/node.js";
import { noise, onDisk, TWO_PARTS } from "./support/files.js";
import { expect, test } from "./support/test.js";

const FOUR_GIB = 2 ** 32;

test("a file goes up in parts, with its time", async ({ stowage }) => {
  const [content, mtime] = [noise(TWO_PARTS), new Date("2020-02-03T04:05:06Z")];
  const path = onDisk("large", content);
  utimesSync(path, mtime, mtime);
  const { file } = await stowage.upload(await openFile(path), "/large").result;
  expect(file).toMatchObject({ blake3: await blake3(content), mtime: "2020-02-03T04:05:06Z" });
  expect((await stowage.upload(await openFile(onDisk("empty", "")), "/empty").result).file?.size).toBe(0);
});

test("a file of over 4 GiB is never taken for its start", async ({ stowage }) => {
  const path = onDisk("sparse", "start");
  try {
    truncateSync(path, FOUR_GIB);
    appendFileSync(path, "end");
    const file = await openFile(path);
    expect([file.size, await (await file.slice(FOUR_GIB, FOUR_GIB + 10)).text()]).toEqual([FOUR_GIB + 3, "end"]);

    const blob = await openAsBlob(path);
    test.skip(blob.size === file.size, "this Node gives such a Blob its true size");
    await expect(stowage.upload(blob, "/sparse").result).rejects.toThrow("use `openFile`");
  } finally {
    rmSync(path);
  }
});

test("a file that changes or goes after it was hashed is not sent, and holds no quota", async ({ stowage }) => {
  for (const spoil of [(path: string) => appendFileSync(path, "more"), rmSync]) {
    const path = onDisk("changing", noise(TWO_PARTS));
    let isSpoilt = false;
    const { result } = stowage.upload(await openFile(path), "/changing", {
      onProgress({ status }) {
        if (status && !isSpoilt) spoil(path);
        isSpoilt ||= Boolean(status);
      },
    });
    await expect(result).rejects.toMatchObject({ code: "source_changed" });
    expect(await stowage.usage()).toMatchObject({ used: 0, reserved: 0 });
  }
});
