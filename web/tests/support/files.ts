/** Files that the tests make for themselves. */

import { test } from "@playwright/test";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Just over one part. */
export const TWO_PARTS = (16 << 20) + 1000;

/** Reversed, so that no scanner takes this source for the test virus. */
export const EICAR = [..."*H+H$!ELIF-TSET-SURIVITNA-DRADNATS-RACIE$}7)CC7)^P(45XZP\\4[PA@%P!O5X"].reverse().join("");

export function onDisk(name: string, content: string | Buffer): string {
  const path = test.info().outputPath(name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

export const blob = (content: string | Buffer) => new Blob([Buffer.from(content)]);

export const noise = (size: number) => randomBytes(size);

/** A silent MP3 with ID3 frames such as `TIT2`. */
export function song(seconds: number, tags: Record<string, string>, cover?: Buffer): Buffer {
  const size = (bytes: number) => Buffer.from([21, 14, 7, 0].map((shift) => (bytes >> shift) & 0x7f));
  const frame = (id: string, body: Buffer) =>
    Buffer.concat([Buffer.from(id), size(body.length), Buffer.alloc(2), body]);
  const frames = Object.entries(tags).map(([id, text]) => frame(id, Buffer.from(`\x03${text}`)));
  if (cover) frames.push(frame("APIC", Buffer.concat([Buffer.from("\0image/jpeg\0\x03\0"), cover])));
  const tag = Buffer.concat(frames);
  // 32 kbit/s at 48 kHz: 96 bytes for 24 ms.
  const silence = Buffer.concat([Buffer.from([0xff, 0xfb, 0x14, 0xc0]), Buffer.alloc(92)]);
  const sound = Buffer.alloc(Math.round(seconds / 0.024) * silence.length, silence);
  return Buffer.concat([Buffer.from("ID3\x04\0\0"), size(tag.length), tag, sound]);
}
