/** Puts a picture of every screen in test-results/screens, to be looked at. */

import { Stowage } from "@stowage/client";
import { utimesSync } from "node:fs";
import { EICAR, noise, onDisk } from "../support/files.js";
import { landscape } from "../support/pictures.js";
import { act, choose, expect, holdSecondPart, test, tokenFor, url } from "../support/test.js";
import { seed } from "./seed.js";

const SIZES = { wide: { width: 1280, height: 760 }, narrow: { width: 390, height: 760 } };

test("every screen, wide and narrow, light and dark", async ({ page }) => {
  const shoot = async (name: string, afterResize?: () => Promise<unknown>) => {
    for (const [size, viewport] of Object.entries(SIZES).reverse()) {
      await page.setViewportSize(viewport);
      await afterResize?.();
      await expect(page.locator(".loading, div.tile")).toHaveCount(0);
      await page.waitForFunction(() => [...document.images].every((image) => image.complete || image.y > innerHeight));
      for (const colorScheme of ["dark", "light"] as const) {
        await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
        await page.screenshot({ path: `test-results/screens/${name}-${size}-${colorScheme}.png` });
      }
    }
  };
  const visit = async (address: string, shown: string, name: string) => {
    await page.goto(address);
    await page.locator(shown).first().waitFor();
    await shoot(name);
  };
  const dialog = async (item: string, action: string) => {
    await act(page, item, action);
    await shoot(action.toLowerCase());
    await page.keyboard.press("Escape");
  };

  const token = tokenFor("gallery");
  const stowage = new Stowage({ url, token });
  const find = (path: string) => stowage.files.find(path);
  await find("/Wallpaper.jpg").catch(() => seed(page, stowage));
  for (const { id } of await stowage.shares.list().all()) await stowage.shares.revoke(id);
  for (const { id } of await stowage.unfinishedUploads().all()) await stowage.abortUpload(id);
  const picture = await stowage.shares.create((await find("/Wallpaper.jpg")).id);
  const folder = await stowage.shares.create((await find("/Pictures/Lakes")).id, { password: "lakes" });

  await visit("", "form", "sign-in");
  await visit(`#/sign-in?token=${token}`, ".rows", "files");
  await page.getByLabel("Select Wallpaper.jpg").check();
  await shoot("menu", async () => {
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: "Actions for Budget 2027.csv" }).click();
  });
  await page.keyboard.press("Escape");
  await dialog("Wallpaper.jpg", "Share");
  await dialog("Wallpaper.jpg", "Details");
  await dialog("Wallpaper.jpg", "Move");
  await dialog("Budget 2027.csv", "Versions");
  await page.getByRole("button", { name: "Show as a grid" }).click();
  await shoot("grid");
  await page.getByRole("button", { name: "Show as a list" }).click();
  await visit("#/files/Documents", ".empty", "empty");
  await visit("#/search?q=l", ".rows", "search");
  await visit("#/links", ".rows", "links");
  await visit("#/trash", ".rows", "trash");
  await visit("#/music", ".covers", "albums");
  await page.getByRole("link", { name: "Low Tide" }).click();
  await page.getByRole("button", { name: "Slack Water" }).click();
  await expect(page.getByRole("button", { name: "Pause" })).toBeVisible();
  await page.getByLabel("Position").fill("40");
  await shoot("album");
  await page.getByRole("button", { name: "Close the player" }).click();
  await visit("#/photos", "button.tile", "photos");
  await page.locator("button.tile").nth(1).click();
  await shoot("lightbox");

  await page.goto("#/files/Pictures");
  const parts = await holdSecondPart(page);
  const fresh = Buffer.concat([await landscape(page, { seed: 27 }), noise(8)]);
  const sunset = onDisk("Sunset.jpg", fresh);
  utimesSync(sunset, new Date(), new Date("2026-09-21"));
  await choose(page, [sunset, onDisk("setup.exe", EICAR), onDisk("Survey.zip", noise(26 << 20))]);
  await expect.poll(() => parts.stored).toContain(1);
  await expect(page.getByText("verified and clean")).toBeVisible();
  await page.getByRole("button", { name: "Stages of Sunset.jpg" }).click();
  await visit("#/photos", "button.tile", "uploads");
  await page.reload();
  await visit("#/music/artists", ".transfers", "unfinished");
  for (const path of ["/Pictures/Sunset.jpg", "/Pictures/setup.exe"]) await stowage.files.trash((await find(path)).id);

  await visit(picture.url, ".stage img", "shared-file");
  await visit(folder.url, "form", "shared-password");
  await page.getByLabel("Password").fill("lakes");
  await page.keyboard.press("Enter");
  await page.locator(".rows").waitFor();
  await shoot("shared-folder");
});
