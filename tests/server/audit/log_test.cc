// The audit log, and the counting of strangers.
#include "server/audit/log.h"

#include <fstream>
#include <future>

#include "tests/support/engine.h"
#include "tests/support/files.h"

namespace sigmill::server {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

class AuditLogTest : public testing::Test {
 protected:
  void Open(const std::string& file, std::chrono::milliseconds timeout = 1h) {
    log = AuditLog::Open({.file = file, .timeout = timeout}, book.Writer()).value();
  }

  std::future<bool> Write(std::optional<std::string> caller, size_t count = 0) {
    AuditRecord record;
    record.caller = std::move(caller);
    record.peer = "ipv4:127.0.0.1:" + std::to_string(count);
    record.count = count;
    const auto promise = std::make_shared<std::promise<bool>>();
    log->Write(record, [promise](bool written) { promise->set_value(written); });
    return promise->get_future();
  }

  TemporaryFolder folder;
  Pipe pipe{folder / "pipe"};
  LogBook book;
  std::unique_ptr<AuditLog> log;
};

TEST_F(AuditLogTest, NobodyWaitsForTheDiskAndLinesKeepTheirOrder) {
  Open(pipe.path());
  pipe.Clog();
  std::vector<std::future<bool>> written;
  while (written.size() < 100) written.push_back(Write("a", written.size()));
  log->ReopenSoon();
  EXPECT_EQ(written[0].wait_for(0s), std::future_status::timeout);

  ASSERT_TRUE(Eventually([&] { return pipe.Lines().size() == 100; }));
  const std::vector<json> lines = pipe.Lines();
  for (size_t i = 0; i < lines.size(); ++i) {
    EXPECT_TRUE(written[i].get());
    EXPECT_EQ(lines[i]["count"], i);
  }
}

TEST_F(AuditLogTest, AGapIsMarkedBeforeAnyFurtherLine) {
  Open(pipe.path(), 1ms);
  pipe.Clog();
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(Write("a").get());
  EXPECT_EQ(log->MaySign().code(), absl::StatusCode::kUnavailable);

  ASSERT_TRUE(Eventually([&] { return !pipe.Lines().empty() && log->MaySign().ok(); }));
  EXPECT_EQ(pipe.Lines()[0]["event"], "resumed");
  EXPECT_EQ(pipe.Lines()[0]["lost_records"], 3);
}

TEST_F(AuditLogTest, StrangersCannotFillTheDiskAndAreAllCounted) {
  Open(folder / "file");
  for (size_t i = 0; i < 10'000; ++i) Write(std::nullopt, i);
  EXPECT_TRUE(Write("a").get());
  log = nullptr;

  size_t lines = 0;
  size_t calls = 0;
  std::ifstream file(folder / "file");
  for (std::string line; std::getline(file, line); ++lines) {
    calls += json::parse(line).value("calls", 1);
  }
  EXPECT_LT(lines, 100);
  EXPECT_EQ(calls, 10'001);
}

TEST(Strangers, EachPeriodHasAFewLinesAndNamesAFewHosts) {
  UnauthenticatedCalls strangers;
  for (const absl::Time start :
       {absl::UnixEpoch(), absl::UnixEpoch() + UnauthenticatedCalls::kPeriod}) {
    size_t own_lines = 0;
    for (int i = 0; i < 220; ++i) {
      own_lines += strangers.Note("host" + std::to_string(i % 100) + ":1", start) ? 1 : 0;
    }
    EXPECT_EQ(own_lines, 20);
    EXPECT_EQ(strangers.EndPeriod(start + absl::Seconds(59)), "");
    const json line = json::parse(strangers.EndPeriod(start + absl::Seconds(60)) + "}");
    EXPECT_EQ(line["event"], "unauthenticated");
    EXPECT_EQ(line["calls"], 200);
    EXPECT_EQ(line["peers"].size(), 17);
    EXPECT_EQ(line["peers"]["host20"], 2);
    EXPECT_EQ(line["peers"]["others"], 168);
  }
}

}  // namespace
}  // namespace sigmill::server
