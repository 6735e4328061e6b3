/** A preview, or else an icon for the kind of thing. */

import type { Category } from "@stowage/client";
import { File, FileText, Film, Folder, Image, type LucideIcon, Music } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { URL_REUSED_MS } from "../data/freshness.js";

export type Previews = Partial<Record<string, string>>;

const ICONS: Record<Category, LucideIcon> = {
  folder: Folder,
  photo: Image,
  video: Film,
  audio: Music,
  document: FileText,
  other: File,
};

let reused = { since: 0, urls: new Map<string, string>() };

/** Each reply signs its URLs anew. Keeping to one for a while spares fetching the same picture again. */
export function previewUrl(previews: Previews | undefined, edge: 256 | 1024): string | undefined {
  const url = previews?.[edge] ?? Object.values(previews ?? {}).at(-1);
  if (!url) return undefined;
  if (Date.now() - reused.since > URL_REUSED_MS) reused = { since: Date.now(), urls: new Map() };
  const [object = url] = url.split("?");
  if (!reused.urls.has(object)) reused.urls.set(object, url);
  return reused.urls.get(object);
}

interface ThumbProps {
  category: Category;
  previews?: Previews;
  edge?: 256 | 1024;
  icon?: LucideIcon;
}

export function Thumb({ category, previews, edge = 256, icon: Icon = ICONS[category] }: ThumbProps): JSX.Element {
  const [broken, setBroken] = useState<string>();
  const url = previewUrl(previews, edge);
  return (
    <span class={`thumb ${category}`}>
      {url && url !== broken ? (
        <img src={url} alt="" loading="lazy" decoding="async" draggable={false} onError={() => setBroken(url)} />
      ) : (
        <Icon />
      )}
    </span>
  );
}
