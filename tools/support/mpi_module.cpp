// libventuri_tools_mpi.
#include <venturi_mpi.h>

#include <numeric>

#include "base/error.hpp"
#include "base/options.hpp"
#include "pipeline/transport/mpi/mpi.hpp"
#include "tools/support/call_mpi.hpp"
#include "tools/support/mpi.hpp"
#include "tools/support/origin.hpp"

namespace venturi::support {
namespace {

template <class T>
T reduced(T value, MPI_Datatype type, MPI_Op op) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, type, op, MPI_COMM_WORLD);
  return value;
}

class LinkedMpi final : public Mpi {
 public:
  [[nodiscard]] std::string describe() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string whole = text.data();
    return whole.substr(0, whole.find_first_of(",\n")) + from_library_of(PMPI_Get_library_version);
  }

  [[nodiscard]] int start() const override {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm host = MPI_COMM_NULL;
    int rank = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank);
    MPI_Comm_free(&host);
    return rank;
  }

  void finalize() const override { MPI_Finalize(); }

  [[nodiscard]] std::shared_ptr<Bootstrap> split(int color) const override {
    return MpiCommunicator(MPI_COMM_WORLD, Options{}.timeout_seconds).split(color, 0);
  }

  void barrier() const override { MPI_Barrier(MPI_COMM_WORLD); }
  [[nodiscard]] double greatest(double own) const override {
    return reduced(own, MPI_DOUBLE, MPI_MAX);
  }
  [[nodiscard]] double total(double own) const override {
    return reduced(own, MPI_DOUBLE, MPI_SUM);
  }
  [[nodiscard]] u64 total(u64 own) const override { return reduced(own, MPI_UINT64_T, MPI_SUM); }

  [[nodiscard]] std::vector<u8> collect(const void* own, size_t bytes) const override {
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const auto count = static_cast<int>(bytes);
    std::vector<int> counts(static_cast<size_t>(ranks));
    MPI_Gather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
    std::vector<int> offsets(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
    std::vector<u8> all(static_cast<size_t>(offsets.back() + counts.back()));
    MPI_Gatherv(own, count, MPI_BYTE, all.data(), counts.data(), offsets.data(), MPI_BYTE, 0,
                MPI_COMM_WORLD);
    return all;
  }

  venturiResult_t create(venturiComm_t* comm, const venturiConfig_t* config) const override {
    return venturiCommInitMpi(comm, MPI_COMM_WORLD, config);
  }

  void call(const Call& call, const Buffers& buffers, const Bootstrap& ranks) const override {
    call_mpi(call, ranks.rank(), buffers, static_cast<const MpiCommunicator&>(ranks).get());
  }
};

}  // namespace

extern "C" const Mpi* venturi_module_mpi() {
  static const LinkedMpi mpi;
  return &mpi;
}

}  // namespace venturi::support
