// Compares the MPI drop-in's point-to-point calls with the stock library's, between pairs of ranks.
// Arguments: host or device, the least and the greatest size, and raw arrays, of which one
// without a name is random. The stock library
// gets the same bytes in host memory, and no copy to or from the GPU counts against it.
#include <dlfcn.h>
#include <mpi.h>

#include <filesystem>
#include <iostream>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "base/verdict.hpp"
#include "tools/bench/dropin/comparison.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

struct Calls {
  decltype(MPI_Send)* send;
  decltype(MPI_Recv)* recv;
  decltype(MPI_Isend)* isend;
  decltype(MPI_Irecv)* irecv;
  decltype(MPI_Waitall)* waitall;
  decltype(MPI_Sendrecv)* sendrecv;
};

/// As a program calls them: through its imports, which the drop-in redirects.
constexpr Calls usual_calls = {[](auto... all) { return MPI_Send(all...); },
                               [](auto... all) { return MPI_Recv(all...); },
                               [](auto... all) { return MPI_Isend(all...); },
                               [](auto... all) { return MPI_Irecv(all...); },
                               [](auto... all) { return MPI_Waitall(all...); },
                               [](auto... all) { return MPI_Sendrecv(all...); }};

/// By name, since the drop-in forwards all messages of a program that imports a PMPI_ function.
Calls stock_calls() {
  Calls calls{};
  const auto find = []<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  };
  find(calls.send, "PMPI_Send");
  find(calls.recv, "PMPI_Recv");
  find(calls.isend, "PMPI_Isend");
  find(calls.irecv, "PMPI_Irecv");
  find(calls.waitall, "PMPI_Waitall");
  find(calls.sendrecv, "PMPI_Sendrecv");
  return calls;
}

struct Side {
  Calls calls;
  support::Buffer input;
  support::Buffer output;
  MPI_Datatype type = MPI_BYTE;
  int peer = 0;

  void sendrecv(int count) const {
    calls.sendrecv(input.data(), count, type, peer, 0, output.data(), count, type, peer, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  void waitall(int count) const {
    std::array<MPI_Request, 2> requests{};
    calls.isend(input.data(), count, type, peer, 0, MPI_COMM_WORLD, requests.data());
    calls.irecv(output.data(), count, type, peer, 0, MPI_COMM_WORLD, &requests[1]);
    calls.waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  }

  void ping_pong(int count) const {
    for (const int sender : {1, 0}) {
      if (peer % 2 == sender) {
        calls.send(input.data(), count, type, peer, 0, MPI_COMM_WORLD);
      } else {
        calls.recv(output.data(), count, type, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
    }
  }
};

constexpr std::array patterns = {std::pair("sendrecv", &Side::sendrecv),
                                 std::pair("waitall", &Side::waitall),
                                 std::pair("ping-pong", &Side::ping_pong)};

/// MPI has no type for 16-bit floats, so those go as bytes.
MPI_Datatype type_of(const std::filesystem::path& file) {
  if (file.extension() == ".f32") return MPI_FLOAT;
  if (file.extension() == ".f64") return MPI_DOUBLE;
  return file.extension() == ".i64" ? MPI_INT64_T : MPI_BYTE;
}

void compare_on(const Comparison& comparison, const std::string& path, MemorySpace space,
                size_t least_bytes, size_t most_bytes, int rank) {
  const std::vector<u8> data = repeated_data(path, most_bytes, rank);
  const std::vector<u8> expected = repeated_data(path, most_bytes, rank ^ 1);
  const auto side_for = [&](const Calls& calls, MemorySpace in) {
    return Side{calls, {in, data}, {in, data}, type_of(path), rank ^ 1};
  };
  const std::array sides = {side_for(stock_calls(), MemorySpace::host),
                            side_for(usual_calls, space)};
  int unit = 0;
  MPI_Type_size(type_of(path), &unit);
  const std::string name =
      path.empty() ? "random" : std::filesystem::path(path).filename().string();
  for (const auto& [pattern, call] : patterns) {
    for (size_t bytes = least_bytes; bytes <= most_bytes;
         bytes = std::max<size_t>(4 * bytes, 256 * kib)) {
      // So the microseconds of a short message read as nanoseconds.
      const size_t batch = bytes < kib ? 1000 : 1;
      sides[1].output.write(0, std::span(data).first(bytes));
      comparison.compare(
          concat(name, ' ', pattern, ' ', size_to_text(bytes), batch > 1 ? " x1000" : ""),
          [&, run = call](bool ours, size_t repeats) {
            for (size_t i = 0; i < repeats * batch; ++i)
              (sides.at(ours ? 1 : 0).*run)(static_cast<int>(bytes) / unit);
          });
      if (!std::ranges::equal(sides[1].output.read(0, bytes), std::span(expected).first(bytes)))
        throw Error(Status::internal_error, "the wrong bytes arrived");
    }
  }
}

void run(std::span<char*> arguments) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (arguments.size() < 4 || ranks % 2 != 0) {
    throw Error(
        Status::invalid_argument,
        "it takes an even number of ranks, and: host|device LEAST_BYTES MOST_BYTES [FILE...]");
  }
  const auto most_of_all = [](double own) {
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return own;
  };
  const MemorySpace space =
      std::string_view(arguments[1]) == "device" ? MemorySpace::device : MemorySpace::host;
  std::vector<std::string> paths(arguments.begin() + 4, arguments.end());
  if (paths.empty()) paths.emplace_back();
  for (const std::string& path : paths) {
    compare_on({most_of_all, rank == 0}, path, space,
               std::max<size_t>(parse_bytes("the least size", arguments[2]), 8),
               parse_bytes("the greatest size", arguments[3]), rank);
  }
}

}  // namespace
}  // namespace venturi::bench

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  venturi::bench::run({argv, static_cast<size_t>(argc)});
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
