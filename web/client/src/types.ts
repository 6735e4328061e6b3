/** The API's documents, under the names that they have in its OpenAPI document. */

import type { components, operations } from "./schema.js";

export type { components, operations, paths } from "./schema.js";

export type Schemas = components["schemas"];
export type QueryOf<Operation extends keyof operations> = Omit<
  NonNullable<operations[Operation]["parameters"]["query"]>,
  "cursor" | "limit"
>;

export type Album = Schemas["Album"];
export type Category = Schemas["Category"];
export type Download = Schemas["Download"];
/** A file or a folder. The API calls it `File`, which in a browser is taken. */
export type Entry = Schemas["File"];
export type Media = Schemas["Media"];
export type Month = Schemas["Month"];
export type MusicGroup = Schemas["MusicGroup"];
export type NewUpload = Schemas["NewUpload"];
export type Part = Schemas["Part"];
export type Photo = Schemas["Photo"];
export type Problem = Schemas["Problem"];
export type Share = Schemas["Share"];
/** In the order that they run. The OpenAPI document has them only as the keys of `stages`. */
export type Stage = "receive" | "assemble" | "checksum" | "commit" | "preview" | "scan";
export type StageStatus = Schemas["StageStatus"];
export type TokenInfo = Schemas["TokenInfo"];
export type Track = Schemas["Track"];
export type Trashed = Schemas["Trashed"];
export type UploadStatus = Schemas["UploadStatus"];
export type Usage = Schemas["Usage"];
export type Version = Schemas["Version"];
export type ViewItem = Schemas["ViewItem"];

export interface Page<Item> {
  items: Item[];
  /** Asks for the next page; null after the last. A short or empty page is not the end. */
  cursor: string | null;
}
