// Checks each line of standard input with jose, against the keys at a URL. Prints how many each kid has.
import { createInterface } from "node:readline";

import { createRemoteJWKSet, jwtVerify } from "jose";

const published = createRemoteJWKSet(new URL(process.argv[2]));
const counts = {};
for await (const token of createInterface({ input: process.stdin })) {
  const { kid } = (await jwtVerify(token, published, { issuer: "https://login.example.org" })).protectedHeader;
  counts[kid] = (counts[kid] ?? 0) + 1;
}
console.log(JSON.stringify(counts));
