// NIST's ACVP vectors and its rejection cases, and the accumulated digests of C2SP's CCTV.
#include <array>
#include <fstream>
#include <map>
#include <sstream>

#include "tests/known_answers/cases.h"
#include "tests/known_answers/digests.h"

namespace sigmill::known_answers {
namespace {

struct Record {
  explicit Record(const std::string& line) {
    std::istringstream words(line);
    words >> kind;
    for (std::string word; words >> word;) {
      fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
  }
  Buffer operator[](const std::string& name) const { return FromHex(fields.at(name)); }
  [[nodiscard]] bool has(const std::string& name) const { return fields.contains(name); }
  [[nodiscard]] std::string name() const { return kind + " case " + fields.at("id"); }

  std::string kind;
  std::map<std::string, std::string> fields;
};

Case ToCase(const Record& record, Buffer key, Bytes tr) {
  Case c{.name = record.name()};
  if (record.has("framed")) {  // Sign_internal's M', which no interface of ours takes
    c.kind = Message::Kind::kMu;
    c.payload.resize(kWideSeedBytes);
    Shake256().Absorb(tr).Absorb(record["framed"]).Squeeze(c.payload);
  } else if (record.has("mu")) {
    c.kind = Message::Kind::kMu;
    c.payload = record["mu"];
  } else if (record.has("hash")) {
    c.kind = Message::Kind::kPreHashed;
    c.hash = PreHashNamed(record.fields.at("hash"));
    c.payload = record["digest"];
    Require(c.hash != nullptr, c.name + ": unknown hash");
  } else {
    c.payload = record["message"];
  }
  if (record.has("context")) c.context = record["context"];
  if (record.has("rnd")) c.rnd = record["rnd"];
  c.key = std::move(key);
  return c;
}

Case ToSigningCase(const Record& record, const Buffer& sk) {
  return ToCase(record, sk, Bytes(sk).subspan(MlDsa44::kTrOffset, kWideSeedBytes));
}

std::shared_ptr<const KeyPair> Generate(const Subject& subject, Algorithm algorithm,
                                        const Buffer& seed) {
  Seed xi{};
  Require(seed.size() == xi.size(), "bad seed");
  std::ranges::copy(seed, xi.begin());
  return KeyPair::FromSeed(subject.generator, algorithm, xi);
}

size_t CheckParameterSet(const Subject& subject, Algorithm algorithm,
                         const std::vector<Record>& records) {
  std::vector<Case> to_sign;
  std::vector<Buffer> signature_digests;
  std::vector<Case> to_verify;
  for (const Record& record : records) {
    if (record.kind == "keygen") {
      const auto pair = Generate(subject, algorithm, record["seed"]);
      Require(pair->public_key.bytes == record["pk"] && PrivateKeyOf(*pair) == record["sk"],
              record.name() + ": wrong key");
    } else if (record.kind == "sign") {
      to_sign.push_back(ToSigningCase(record, record["sk"]));
      signature_digests.push_back(Sha256(record["signature"]));
    } else if (record.kind == "rejection") {
      const auto pair = Generate(subject, algorithm, record["seed"]);
      Buffer keys = pair->public_key.bytes;
      keys.insert(keys.end(), pair->private_key.begin(), pair->private_key.end());
      Require(Sha256(keys) == record["keyHash"], record.name() + ": wrong key");
      to_sign.push_back(ToSigningCase(record, PrivateKeyOf(*pair)));
      signature_digests.push_back(record["signatureHash"]);
    } else {
      Case& c = to_verify.emplace_back(ToCase(record, record["pk"], HashPublicKey(record["pk"])));
      c.signature = record["signature"];
      c.valid = record.fields.at("valid") == "1";
    }
  }
  Require(!to_sign.empty() && !to_verify.empty(), std::string(Name(algorithm)) + " has no cases");
  SignCases(subject.worker, algorithm, to_sign);
  for (size_t i = 0; i < to_sign.size(); ++i) {
    Require(Sha256(to_sign[i].signature) == signature_digests[i],
            to_sign[i].name + ": wrong signature");
  }
  VerifyCases(subject.worker, algorithm, to_verify);
  return records.size();
}

template <class Hash>
void CheckShake(const Record& record) {
  Buffer digest(record["digest"].size());
  Hash().Absorb(record["message"]).Squeeze(digest);
  Require(digest == record["digest"], record.name() + ": wrong digest");
}

}  // namespace

size_t CheckPublicVectors(const Subject& subject, const std::string& path) {
  std::map<std::string, std::vector<Record>> by_algorithm;
  size_t cases = 0;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const Record record(line);
    if (record.has("alg")) {
      by_algorithm[record.fields.at("alg")].push_back(record);
    } else {
      (record.kind == "shake128" ? CheckShake<Shake128> : CheckShake<Shake256>)(record);
      ++cases;
    }
  }
  for (const Algorithm algorithm : kAlgorithms) {
    cases += CheckParameterSet(subject, algorithm, by_algorithm[std::string(Name(algorithm))]);
  }
  return cases;
}

size_t CheckAccumulated(const Subject& subject, int keys) {
  // From ML-DSA/accumulated in github.com/C2SP/CCTV.
  const std::map<int, std::array<std::string_view, 3>> published = {
      {100,
       {"d51148e1f9f4fa1a723a6cf42e25f2a99eb5c1b378b3d2dbbd561b1203beeae4",
        "8358a1843220194417cadbc2651295cd8fc65125b5a5c1a239a16dc8b57ca199",
        "8c3ad714777622b8f21ce31bb35f71394f23bc0fcf3c78ace5d608990f3b061b"}},
      {10000,
       {"e7fd21f6a59bcba60d65adc44404bb29a7c00e5d8d3ec06a732c00a306a7d143",
        "5ff5e196f0b830c3b10a9eb5358e7c98a3a20136cb677f3ae3b90175c3ace329",
        "80a8cf39317f7d0be0e24972c51ac152bd2a3e09bc0c32ce29dd82c4e7385e60"}}};
  Require(published.contains(keys), "digests are published for 100 and 10000 keys");

  for (const Algorithm algorithm : kAlgorithms) {
    Shake128 source;
    Shake128 accumulator;
    for (int done = 0; done < keys; done += kKeysPerBatch) {
      std::vector<Case> cases;
      std::vector<Buffer> public_keys;
      for (size_t i = 0; i < kKeysPerBatch; ++i) {
        const auto pair = Generate(subject, algorithm, Draw(source, kSeedBytes));
        cases.push_back({.name = "accumulated", .key = PrivateKeyOf(*pair), .valid = true});
        public_keys.push_back(pair->public_key.bytes);
      }
      SignCases(subject.worker, algorithm, cases);
      for (size_t i = 0; i < cases.size(); ++i) {
        cases[i].key = public_keys[i];
        accumulator.Absorb(public_keys[i]).Absorb(cases[i].signature);
      }
      VerifyCases(subject.worker, algorithm, cases);
    }
    Require(Draw(accumulator, 32) == FromHex(published.at(keys)[static_cast<size_t>(algorithm)]),
            std::string(Name(algorithm)) + ": wrong digest");
  }
  return kAlgorithms.size() * keys;
}

}  // namespace sigmill::known_answers
