// Any text as a verdict, an nccl.conf and a list of interfaces.
#include "base/verdict.hpp"
#include "pipeline/transport/net/interface.hpp"
#include "tests/fuzz/fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace venturi;
  const std::string text(data, data + size);
  try {
    const Verdict verdict = parse_verdict("it", text);
    fuzz::require(parse_verdict("it", to_text(verdict)) == verdict, "a verdict is read as printed");
  } catch (const Error& error) {
    fuzz::require(error.status() == Status::invalid_argument, "a bad verdict is refused as such");
  }
  std::istringstream file(text);
  Variables variables = {{"A", "the environment's"}};
  add_variables(file, variables);
  fuzz::require(variables["A"] == "the environment's", "the environment wins");
  try {
    const std::vector<Interface> all = {{"eth0"}, {"lo"}};
    fuzz::require(!choose_interfaces(all, {.socket_interfaces = text}).empty(), "one is chosen");
  } catch (const Error& error) {
    fuzz::require(error.status() == Status::system_error, "or that is an error");
  }
  return 0;
}
