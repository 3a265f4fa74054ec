#include "base/options.hpp"

#include "base/parse.hpp"
#include "codec/catalog.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("sizes take the usual spellings", "[base]") {
  for (const char* text : {"4194304", "4M", "4m", "4MB", "4MiB", " 4 mib\r\n", "4096K", "4Mi"}) {
    CAPTURE(text);
    CHECK(parse_bytes("size", text) == 4194304);
  }
  CHECK(parse_bytes("size", "2.5G") == 2684354560);
  for (const char* text : {"", "M", "-4", "4X", "4MM", "1.5", "nan", "inf", "1e30", "4,096"}) {
    CAPTURE(text);
    CHECK_THROWS_WITH(parse_bytes("--bytes", text), mentions("--bytes is") && mentions("4MiB"));
  }
}

TEST_CASE("options come from the config, then the environment, then the default", "[base]") {
  const ScopedVariable link("VENTURI_LINK", "NCCL");
  const ScopedVariable codec("VENTURI_CODEC", " None ");
  const ScopedVariable timeout("VENTURI_TIMEOUT", "1.5");
  const ScopedVariable staging("VENTURI_STAGING_BYTES", "");
  const Options options = resolve_options({.link = "mpi"});
  CHECK(options.link == LinkKind::mpi);
  CHECK(options.codec == Codec::none);
  CHECK(options.timeout_seconds == 1.5);
  CHECK(options.staging_bytes == 128 * mib);
}

TEST_CASE("a switch takes the usual spellings", "[base]") {
  for (const char* text : {"1", "ON", "True", " yes\r"})
    CHECK(resolve_options({.deterministic = text}).deterministic);
  for (const char* text : {"0", "Off", "FALSE", "no"})
    CHECK_FALSE(resolve_options({.deterministic = text}).deterministic);
  const ScopedVariable variable("VENTURI_DETERMINISTIC", "maybe");
  CHECK_THROWS_WITH(resolve_options({}),
                    mentions("VENTURI_DETERMINISTIC is 'maybe'") && mentions("off, on"));
}

TEST_CASE("a bad option is named with its good values", "[base]") {
  CHECK_THROWS_WITH(resolve_options({.link = "pigeon"}),
                    mentions("config's link is 'pigeon'") && mentions("nccl, mpi"));
  const ScopedVariable timeout("VENTURI_TIMEOUT", "soon");
  CHECK_THROWS_WITH(resolve_options({}), mentions("VENTURI_TIMEOUT is 'soon'"));
}

TEST_CASE("the ucx link's threads are a small count, or auto", "[base]") {
  const auto threads_for = [](const char* text) {
    const ScopedVariable variable("VENTURI_UCX_THREADS", text);
    return resolve_options({}).ucx_threads;
  };
  CHECK(threads_for(" 3\r\n") == 3);
  CHECK(threads_for("AUTO") == 0);
  for (const char* text : {"0", "5", "-1", "1.5", "two"}) {
    CHECK_THROWS_WITH(threads_for(text),
                      mentions("VENTURI_UCX_THREADS is") && mentions("auto, 1, 2, 3, 4"));
  }
}

}  // namespace venturi::test
