// Calls the library after `main` and after a thread's function have returned, when objects with
// destructors are gone. The argument is the config's `memory`. AddressSanitizer sees the most.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include <venturi.h>

namespace {

venturiComm_t comm = nullptr;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s; the last error is '%s'\n", what, venturiGetLastError(nullptr));
  std::_Exit(EXIT_FAILURE);
}

bool last_error_has(const char* text) {
  return std::string(venturiGetLastError(nullptr)).find(text) != std::string::npos;
}

void fail_some_calls() {
  int count = 0;
  require(venturiCommCount(nullptr, &count) == venturiInvalidArgument, "a null handle is refused");
  require(last_error_has("null pointer"), "its text");

  venturiGroupStart();
  venturiSend(&count, 1, venturiInt32, 0, nullptr, nullptr);
  require(venturiGroupEnd() == venturiInvalidArgument, "a group keeps its refusal");

  venturiUniqueId id;
  venturiComm_t other = nullptr;
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.codec = "pigeon";
  require(venturiGetUniqueId(&id) == venturiSuccess, "an id");
  require(venturiCommInitRankConfig(&other, 1, id, 0, &config) == venturiInvalidArgument,
          "a bad codec is refused");
  require(last_error_has("cascaded"), "the codecs are listed");
}

struct CallsLate {
  ~CallsLate() { fail_some_calls(); }
};

void at_exit() {
  fail_some_calls();
  const int device_was = [] {
    int device = 0;
    require(venturiCommCuDevice(comm, &device) == venturiSuccess, "the communicator is there");
    return device;
  }();
  const venturiResult_t result = venturiCommDestroy(comm);
  // CUDA has exit handlers of its own, which have run.
  require(result == venturiSuccess || (device_was >= 0 && result == venturiUnhandledCudaError),
          "it is destroyed");
}

const CallsLate static_object;

}  // namespace

int main(int argc, char** argv) {
  std::thread([] {
    [[maybe_unused]] thread_local const CallsLate thread_object;
    fail_some_calls();
  }).join();

  // Registered first, so it runs after all that the communicator registers.
  std::atexit(at_exit);
  venturiUniqueId id;
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.memory = argc > 1 ? argv[1] : "auto";
  require(venturiGetUniqueId(&id) == venturiSuccess, "an id");
  require(venturiCommInitRankConfig(&comm, 1, id, 0, &config) == venturiSuccess, "creation");
  fail_some_calls();
  int device = -1;
  venturiCommCuDevice(comm, &device);
  constexpr int skipped = 77;
  return argc == 1 && device < 0 ? skipped : EXIT_SUCCESS;
}
