// The first argument names a case. It prints "right" on each rank that got what it should.
#include "tests/dropin/mpi_bypass.hpp"

#include <dlfcn.h>
#include <venturi_codec.h>

#include <map>
#include <string>

namespace bypass {
namespace {

/// Only rank 1 loads it, when messages have already passed.
bool receives_in_plugin(const char* path) {
  bool right = passes_both_ways();
  Receive receive = receive_on(MPI_COMM_WORLD);
  if (rank_in_world() == 1) {
    void* plugin = dlopen(path, RTLD_NOW);
    if (plugin == nullptr) MPI_Abort(MPI_COMM_WORLD, 2);
    receive = reinterpret_cast<int (*)(int*, int, int)>(dlsym(plugin, "receive_directly"));
  }
  right = passes_both_ways(send_on(MPI_COMM_WORLD), receive) && right;
  return passes_both_ways() && right;
}

bool passes_to_child(char** argv) {
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Comm_get_parent(&between);
  const bool is_child = between != MPI_COMM_NULL;
  if (!is_child)
    MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &between,
                   MPI_ERRCODES_IGNORE);
  MPI_Comm merged = MPI_COMM_NULL;
  MPI_Intercomm_merge(between, is_child ? 1 : 0, &merged);
  bool right = true;
  if (rank_in_world() == 0) {
    for (const bool sends : {is_child, !is_child}) {
      right = passes(sends, 0, send_on(between), receive_on(between)) && right;
      right = passes(sends, is_child ? 0 : 2, send_on(merged), receive_on(merged)) && right;
    }
  }
  // The child's exit code reaches nobody, and its verdict must.
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_CXX_BOOL, MPI_LAND, merged);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&between);
  return right;
}

/// The receiver has room for what the frame holds.
bool passes_frame() {
  std::vector<int> numbers(4 * large);
  for (unsigned index = 0; int& number : numbers)
    number = static_cast<int>(++index * 2654435761U >> 20);
  const size_t bytes = numbers.size() * sizeof(int);
  size_t room = 0;
  venturiCompressBound(bytes, &room);
  std::vector<char> frame(room);
  size_t frame_bytes = 0;
  venturiCompressHost(numbers.data(), bytes, venturiInt32, nullptr, frame.data(), room,
                      &frame_bytes);
  if (frame_bytes < large * sizeof(int) / 2 || frame_bytes >= bytes) return false;
  frame.resize(frame_bytes);
  if (rank_in_world() == 0) {
    return MPI_Send(frame.data(), static_cast<int>(frame_bytes), MPI_BYTE, 1, 0, MPI_COMM_WORLD) ==
           MPI_SUCCESS;
  }
  std::vector<char> taken(room);
  MPI_Status status{};
  MPI_Recv(taken.data(), static_cast<int>(room), MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
  int count = 0;
  MPI_Get_count(&status, MPI_BYTE, &count);
  frame.resize(room);
  return count == static_cast<int>(frame_bytes) && taken == frame;
}

}  // namespace
}  // namespace bypass

int main(int argc, char** argv) {
  const std::map<std::string, std::function<bool()>> cases = {
      {"plain", [] { return bypass::passes_both_ways(); }},
      {"plugin", [&] { return bypass::receives_in_plugin(argv[2]); }},
      {"spawn", [&] { return bypass::passes_to_child(argv); }},
      {"frame", bypass::passes_frame}};
  if (argc < 2 || !cases.contains(argv[1])) return 2;
  MPI_Init(nullptr, nullptr);
  return bypass::finish(cases.at(argv[1])());
}
