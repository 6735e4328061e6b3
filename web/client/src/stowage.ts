import { type Api, connect, type ConnectionOptions, DEFAULT_RETRIES, reply } from "./connection.js";
import { Files, Trash } from "./files.js";
import { Lanes } from "./lanes.js";
import { Listing } from "./listing.js";
import { Shares } from "./shares.js";
import type { Source } from "./source.js";
import type { Schemas, TokenInfo, UploadStatus, Usage } from "./types.js";
import type { Context } from "./upload/context.js";
import { Statuses } from "./upload/statuses.js";
import { Upload, type UploadOptions } from "./upload/upload.js";
import { abortUpload, getUpload, wait, type WaitOptions } from "./upload/wait.js";
import { Views } from "./views.js";

export interface StowageOptions extends ConnectionOptions {
  /** Parts in flight at once, over all uploads. A browser opens 6 connections to S3, and the default is 5. */
  parallel?: number;
}

/** One owner's Stowage. */
export class Stowage {
  /** Every route of the OpenAPI document, for what has no method here. */
  readonly api: Api;
  readonly files: Files;
  readonly trash: Trash;
  readonly shares: Shares;
  readonly views: Views;
  readonly #context: Context;

  constructor({ parallel = 5, retries = DEFAULT_RETRIES, ...options }: StowageOptions) {
    if (!Number.isInteger(parallel) || parallel < 1)
      throw new RangeError("`parallel` must be a whole number from 1 up");
    const api = (this.api = connect({ ...options, retries }));
    this.files = new Files(api);
    this.trash = new Trash(api);
    this.shares = new Shares(api);
    this.views = new Views(api);
    const [fileLanes, partLanes] = [new Lanes(parallel), new Lanes(parallel)];
    this.#context = { api, retries, fileLanes, partLanes, statuses: new Statuses(api) };
  }

  /**
   * Starts to upload `source` to `path`, making missing folders. Sends only what the service lacks: to resume after a
   * reload or a failure, call it again with the same file, path and metadata.
   */
  upload(source: Source, path: string, options: UploadOptions = {}): Upload {
    return new Upload(this.#context, source, path, options);
  }

  /** Follows an upload's stages, by default until every one has ended. */
  async wait(uploadId: string, options: WaitOptions = {}): Promise<UploadStatus> {
    const status = await getUpload(this.api, uploadId, options.signal);
    return wait(this.#context.statuses, status, { until: "done", ...options });
  }

  /** The large uploads that are under way or were interrupted. Quota is set aside for each. */
  unfinishedUploads(): Listing<UploadStatus> {
    return new Listing((query) => this.api.GET("/v1/uploads", { params: { query } }));
  }

  abortUpload(uploadId: string): Promise<void> {
    return abortUpload(this.api, uploadId);
  }

  /** The owner's changes after `cursor`, in order. The cursor `latest` starts from now. */
  changes(cursor?: string): Promise<Schemas["Changes"]> {
    return reply(this.api.GET("/v1/changes", { params: { query: { cursor } } }));
  }

  usage(): Promise<Usage> {
    return reply(this.api.GET("/v1/usage"));
  }

  /** Whose the token is, and what it may do. */
  token(): Promise<TokenInfo> {
    return reply(this.api.GET("/v1/token"));
  }
}
