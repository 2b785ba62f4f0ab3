// Issues tokens over gRPC, and checks them with jose against the published keys.
//
//   npm install && node tokens.js SIGNER.proto KEY JWKS_URL
//
// It takes the server from $SIGMILL_SERVER, and its own token from $SIGMILL_TOKEN. With
// $SIGMILL_TLS_CA it uses TLS, as it must anywhere but on loopback.
import { readFileSync } from "node:fs";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";
import { createRemoteJWKSet, jwtVerify } from "jose";

const [proto, key, jwksUrl] = process.argv.slice(2);
const { SIGMILL_SERVER: address, SIGMILL_TOKEN: secret, SIGMILL_TLS_CA: authority } = process.env;

const { Signer } = grpc.loadPackageDefinition(loader.loadSync(proto)).sigmill.v1;
const signer = new Signer(
  address,
  authority ? grpc.credentials.createSsl(readFileSync(authority)) : grpc.credentials.createInsecure(),
);
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${secret}`);

const issuer = "https://login.example.org";
const exp = Math.floor(Date.now() / 1000) + 300;
const claims = ["ada", "bob"].map((sub) => JSON.stringify({ iss: issuer, sub, exp }));
const reply = await promisify(signer.signJwt.bind(signer))({ key, claims, typ: "JWT" }, metadata, {
  deadline: Date.now() + 10_000,
});
signer.close();

const published = createRemoteJWKSet(new URL(jwksUrl));
for (const { token, error } of reply.results) {
  if (error) throw new Error(error.message);
  const { payload } = await jwtVerify(token, published, { issuer });
  console.log(`valid: ${payload.sub}`);
}
