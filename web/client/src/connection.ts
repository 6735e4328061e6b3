/** Calls to the API: the token, retries, and refusals as errors. */

import createClient, { type Client } from "openapi-fetch";
import { StowageError } from "./error.js";
import type { paths } from "./schema.js";
import { backOff, LONGEST_RETRY_MS } from "./time.js";
import type { Problem } from "./types.js";

/**
 * A token, or a function that gives one before each call. If the API refuses it, the function is called once more with
 * that token as `refused`, and should then give a fresh one. If it fails as `fetch` does, with a `TypeError`, that is
 * a fault of the network, and it is called again.
 */
export type TokenSource = string | ((context: { refused?: string }) => string | Promise<string>);

export interface ConnectionOptions {
  /** The stack's `ApiUrl`. */
  url: string | URL;
  token?: TokenSource;
  /** How often a call that failed in passing is made again. The default is 6, which takes about 12 seconds. */
  retries?: number;
}

/** Every route, typed. A refusal is thrown as a {@link StowageError}. */
export type Api = Client<paths>;

export const DEFAULT_RETRIES = 6;
/** API Gateway gives up after 29 seconds, so any reply that is coming has come by then. */
const REPLY_TIMEOUT_MS = 60_000;
/** The POSTs that are safe to repeat without an idempotency key. */
const REPEATABLE_POST = /\/v1\/(folders|uploads\/\w+\/complete)$/;

export function connect(options: ConnectionOptions): Api {
  return createClient<paths>({ baseUrl: String(options.url), fetch: (request) => send(request, options) });
}

/** The body of a reply. Stowage always sends one, since a refusal is thrown. */
export async function reply<T>(call: Promise<{ data?: T }>): Promise<T> {
  const { data } = await call;
  if (data === undefined) throw new StowageError("gateway", "got an empty reply from something other than Stowage");
  return data;
}

/** `randomUUID` is missing from pages that are served over plain HTTP. */
export function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export function idempotent(key = randomKey()): { header: { "idempotency-key": string } } {
  return { header: { "idempotency-key": key } };
}

async function send(
  request: Request,
  { token: source, retries = DEFAULT_RETRIES }: ConnectionOptions,
): Promise<Response> {
  let refused: string | undefined;
  let token = await tokenFrom(source);
  let mayRefresh = typeof source === "function";
  let mayHaveDeleted = false;
  for (let retry = 0; ; retry++) {
    if (token instanceof StowageError) {
      // Nothing was sent, so any request can be tried again.
      if (retry >= retries) throw token;
      await backOff(retry, request.signal);
      token = await tokenFrom(source, refused);
      continue;
    }
    const response = await attempt(request, token);
    if (response instanceof Response && response.ok && !isPage(response)) return response;
    const error = response instanceof Response ? await refusal(response) : response;
    if (error.code === "not_found" && mayHaveDeleted) return new Response(null, { status: 204 });
    const askedMs = response instanceof Response ? Number(response.headers.get("retry-after")) * 1000 || 0 : 0;
    const mayRetry = retry < retries && error.isTransient && askedMs <= LONGEST_RETRY_MS;
    if (error.code === "unauthorized" && mayRefresh) {
      mayRefresh = false;
      refused = token;
      token = await tokenFrom(source, refused);
    } else if (mayRetry && (error.status === 429 || isRepeatable(request))) {
      mayHaveDeleted ||= request.method === "DELETE" && error.status !== 429;
      await backOff(retry, request.signal, askedMs);
    } else {
      throw error;
    }
  }
}

/** A fault that may pass is returned, and any other is thrown. */
async function tokenFrom(source?: TokenSource, refused?: string): Promise<string | undefined | StowageError> {
  try {
    return (typeof source === "function" ? await source({ refused }) : source)?.trim();
  } catch (cause) {
    if (cause instanceof TypeError) return new StowageError("network", "a token could not be fetched", { cause });
    if (cause instanceof StowageError && cause.isTransient) return cause;
    throw cause;
  }
}

async function attempt(request: Request, token?: string): Promise<Response | StowageError> {
  // A header cannot carry anything else, and the error that says so would quote the token.
  if (token && !/^[!-~]+$/.test(token)) return new StowageError("unauthorized", "the token is not a JWT");
  const copy = request.clone();
  if (token) copy.headers.set("authorization", `Bearer ${token}`);
  try {
    const response = await fetch(copy, {
      signal: AbortSignal.any([request.signal, AbortSignal.timeout(REPLY_TIMEOUT_MS)]),
    });
    // Read here, so that a reply that breaks off is retried like one that never came.
    await response.clone().arrayBuffer();
    return response;
  } catch (cause) {
    request.signal.throwIfAborted();
    return new StowageError("network", `${new URL(request.url).host} could not be reached`, { cause });
  }
}

/** What a wrong URL often leads to: a site that serves its front page at every path. */
function isPage(response: Response): boolean {
  return response.headers.get("content-type")?.startsWith("text/html") ?? false;
}

async function refusal(response: Response): Promise<StowageError> {
  if (response.headers.get("content-type")?.startsWith("application/problem+json")) {
    return StowageError.of((await response.json()) as Problem);
  }
  const { status } = response;
  return new StowageError("gateway", `got status ${status} from something other than Stowage`, { status });
}

function isRepeatable({ method, headers, url }: Request): boolean {
  return method !== "POST" || headers.has("idempotency-key") || REPEATABLE_POST.test(url);
}
