/** A drive that looks lived in. */

import type { Page } from "@playwright/test";
import type { Stowage } from "@stowage/client";
import { blob, EICAR, song } from "../support/files.js";
import { landscape } from "../support/pictures.js";

const ALBUMS = [
  ["Low Tide", "The Stevedores", "Folk", "2024", "Harbour Lights", "Slack Water", "A Line Ashore", "Ballast"],
  ["Night Ferry", "Northern Sound", "Electronic", "2025", "Departure"],
  ["Dunes", "Amber Static", "Ambient", "2022", "Long Shadows"],
  ["Far Ridge", "The Stevedores", "Folk", "2021", "Tree Line"],
] as const;
const TRIPS = [
  ["Lakes", "2026-09-20", 11],
  ["Highlands", "2026-07-18", 6],
  ["Coast", "2025-05-10", 2],
] as const;

export async function seed(page: Page, stowage: Stowage) {
  const uploads: Promise<unknown>[] = [];
  const add = (path: string, content: string | Buffer, date: string) =>
    uploads.push(stowage.upload(blob(content), path, { mtime: new Date(date), until: "done" }).result);

  let seed = 0;
  for (const [place, date, count] of TRIPS) {
    for (let shot = 0; shot < count; shot++) {
      add(
        `/Pictures/${place}/IMG_${2040 + seed}.jpg`,
        await landscape(page, { seed: seed++ }),
        `${date}T${10 + shot}:10Z`,
      );
    }
  }
  for (const [TALB, TPE1, TCON, TDRC, ...titles] of ALBUMS) {
    const cover = await landscape(page, { seed: seed++, width: 500, height: 500 });
    titles.forEach((TIT2, index) => {
      const tags = { TALB, TPE1, TCON, TDRC, TIT2, TRCK: `${index + 1}` };
      add(`/Music/${TALB}/${TIT2}.mp3`, song(40 + 7 * TIT2.length, tags, cover), "2026-03-02");
    });
  }
  add("/Wallpaper.jpg", await landscape(page, { seed: 31, width: 1600, height: 1000 }), "2025-05-09");
  add("/Budget 2027.csv", "item,cost\nferry,120\n".repeat(900), "2026-12-14");
  add("/Packing list for the long trip along the coast, final version.txt", "boots\n".repeat(50), "2026-11-03");
  add("/Documents/Old notes.txt", "notes\n".repeat(400), "2026-02-11");
  add("/invoice.com", EICAR, "2026-10-30");
  await Promise.all(uploads);
  add("/Budget 2027.csv", "item,cost\nferry,140\n".repeat(950), "2026-12-28");
  await Promise.all(uploads);
  await stowage.files.trash((await stowage.files.find("/Documents/Old notes.txt")).id);
}
