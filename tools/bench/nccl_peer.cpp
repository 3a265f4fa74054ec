#include <mpi.h>

#include "base/error.hpp"
#include "pipeline/links/nccl_library.hpp"
#include "tools/bench/transport.hpp"

namespace venturi::bench {
namespace {

class NcclPeer final : public Transport {
 public:
  explicit NcclPeer(Workbench& workbench) : stream_(workbench.stream()) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    ncclUniqueId id{};
    if (rank == 0) VENTURI_NCCL(GetUniqueId, &id);
    MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclComm_t comm = nullptr;
    VENTURI_NCCL(CommInitRank, &comm, ranks, id, rank);
    comm_.reset(comm);
  }

  [[nodiscard]] std::string name() const override { return "nccl"; }

  [[nodiscard]] std::string description() const override {
    int version = 0;
    VENTURI_NCCL(GetVersion, &version);
    return concat("stock NCCL ", version / 10000, '.', version / 100 % 100, '.', version % 100);
  }

  void run(const Exchange& exchange) override {
    const auto type = static_cast<ncclDataType_t>(exchange.type);
    in_nccl_group([&] {
      if (exchange.reduction) {
        VENTURI_NCCL(AllReduce, exchange.input, exchange.output, exchange.count, type,
                     static_cast<ncclRedOp_t>(*exchange.reduction), comm_.get(), stream_);
      }
      if (exchange.to != nobody) {
        VENTURI_NCCL(Send, exchange.input, exchange.count, type, exchange.to, comm_.get(), stream_);
      }
      if (exchange.from != nobody) {
        VENTURI_NCCL(Recv, exchange.output, exchange.count, type, exchange.from, comm_.get(),
                     stream_);
      }
    });
  }

 private:
  std::unique_ptr<ncclComm, ncclResult_t (*)(ncclComm_t)> comm_{nullptr, nccl().ncclCommDestroy};
  CUstream_st* stream_;
};

}  // namespace

std::unique_ptr<Transport> make_nccl_peer(Workbench& workbench) {
  return std::make_unique<NcclPeer>(workbench);
}

}  // namespace venturi::bench
