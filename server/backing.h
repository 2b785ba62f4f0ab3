#pragma once

namespace sigmill {
class Engine;
}

namespace sigmill::server {

class AuditLog;
class Metrics;
class OpenStreams;
class Quotas;
class Reloader;

// What a call works with. All of it outlives every call.
struct Backing {
  const Reloader& reloader;
  Engine& engine;
  Metrics& metrics;
  AuditLog& audit;
  Quotas& quotas;
  OpenStreams& streams;
};

}  // namespace sigmill::server
