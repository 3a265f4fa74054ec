#include "base/error.hpp"
#include "pipeline/transport/nccl/library.hpp"
#include "tools/bench/transport.hpp"

namespace venturi::bench {
namespace {

class NcclPeer final : public Transport {
 public:
  explicit NcclPeer(const World& world)
      : comm_(support::make_stock_nccl(*world.part)), rank_(world.rank) {}

  [[nodiscard]] std::string name() const override { return "nccl"; }

  [[nodiscard]] std::string description() const override {
    int version = 0;
    VENTURI_NCCL(GetVersion, &version);
    return concat("stock NCCL ", version / 10000, '.', version / 100 % 100, '.', version % 100);
  }

  void run(const support::Call& call, const support::Buffers& buffers) override {
    support::call_nccl(call, rank_, buffers, comm_.get());
  }

 private:
  std::shared_ptr<ncclComm> comm_;
  int rank_;
};

}  // namespace

std::unique_ptr<Transport> make_nccl_peer(const World& world) {
  return std::make_unique<NcclPeer>(world);
}

}  // namespace venturi::bench
