// The settings that docs/tus.md gives.

export const settings = (url, owner, getToken) => ({
  endpoint: `${url}/v1/tus`,
  chunkSize: 4 * 1024 * 1024,
  retryDelays: [0, 1000, 3000, 5000, 10000, 30000],
  onBeforeRequest: async (request) => request.setHeader("Authorization", `Bearer ${await getToken()}`),
  onAfterResponse: (request, response) => {
    const status = response.getStatus();
    if (status === 401 || status === 429 || status >= 500) throw new Error(`try again after ${status}`);
  },
  fingerprint: async (file, { metadata }) =>
    JSON.stringify([url, owner, metadata, file.name, file.size, file.lastModified]),
  removeFingerprintOnSuccess: true,
});
