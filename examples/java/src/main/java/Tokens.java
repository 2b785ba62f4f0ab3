// Issues tokens over gRPC, and checks their signatures with Bouncy Castle.
//
//   mvn --quiet compile exec:java -Dexec.args=KEY
//
// It takes the server from $SIGMILL_SERVER, and its own token from $SIGMILL_TOKEN. With
// $SIGMILL_TLS_CA it uses TLS, as it must anywhere but on loopback.
import static java.nio.charset.StandardCharsets.UTF_8;

import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.File;
import java.security.KeyFactory;
import java.security.Signature;
import java.security.spec.X509EncodedKeySpec;
import java.time.Instant;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import sigmill.v1.SignerGrpc;
import sigmill.v1.SignerOuterClass.GetPublicKeyRequest;
import sigmill.v1.SignerOuterClass.SignJwtRequest;

public class Tokens {
  public static void main(String[] arguments) throws Exception {
    String key = arguments[0];
    String authority = System.getenv("SIGMILL_TLS_CA");
    var credentials =
        authority == null
            ? InsecureChannelCredentials.create()
            : TlsChannelCredentials.newBuilder().trustManager(new File(authority)).build();
    var channel = Grpc.newChannelBuilder(System.getenv("SIGMILL_SERVER"), credentials).build();
    var headers = new Metadata();
    headers.put(
        Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER),
        "Bearer " + System.getenv("SIGMILL_TOKEN"));
    var signer =
        SignerGrpc.newBlockingStub(channel)
            .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers))
            .withDeadlineAfter(60, TimeUnit.SECONDS);

    // Have a JSON library write claims that hold anyone else's text.
    var request = SignJwtRequest.newBuilder().setKey(key).setTyp("JWT");
    for (String subject : List.of("ada", "bob")) {
      request.addClaims(
          "{\"iss\":\"https://login.example.org\",\"sub\":\"%s\",\"exp\":%s}"
              .formatted(subject, Instant.now().getEpochSecond() + 300));
    }
    var reply = signer.signJwt(request.build());
    var version = GetPublicKeyRequest.newBuilder().setKey(key).setKeyVersion(reply.getKeyVersion());
    String pem = signer.getPublicKey(version.build()).getPem();
    channel.shutdownNow().awaitTermination(5, TimeUnit.SECONDS);

    // A service that accepts tokens must check their claims as well.
    var provider = new BouncyCastleProvider();
    var spec = new X509EncodedKeySpec(Base64.getMimeDecoder().decode(pem.replaceAll("-.*-", "")));
    var verifier = Signature.getInstance("ML-DSA", provider);
    verifier.initVerify(KeyFactory.getInstance("ML-DSA", provider).generatePublic(spec));
    for (var result : reply.getResultsList()) {
      if (result.hasError()) throw new IllegalStateException(result.getError().getMessage());
      String[] parts = result.getToken().split("\\.");
      verifier.update((parts[0] + "." + parts[1]).getBytes(UTF_8));
      if (!verifier.verify(Base64.getUrlDecoder().decode(parts[2]))) {
        throw new IllegalStateException("a signature is not valid");
      }
      System.out.println("valid: " + new String(Base64.getUrlDecoder().decode(parts[1]), UTF_8));
    }
  }
}
