// The tus server with its S3 store, on the local stack's S3. Prints its URL. Usage: node tus-server.mjs BUCKET
import { S3Store } from "@tus/s3-store";
import { Server } from "@tus/server";

const { AWS_ENDPOINT_URL: endpoint, AWS_REGION: region } = process.env;
const datastore = new S3Store({
  partSize: 16 * 2 ** 20,
  s3ClientConfig: { bucket: process.argv[2], endpoint, region, forcePathStyle: true },
});
const listener = new Server({ path: "/files", datastore }).listen({ host: "127.0.0.1", port: 0 }, () => {
  console.log(`http://127.0.0.1:${listener.address().port}/files`);
});
