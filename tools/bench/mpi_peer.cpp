#include "tools/bench/transport.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

class MpiPeer final : public Transport {
 public:
  MpiPeer(const Workbench& workbench, const World& world, size_t max_bytes)
      : world_(world), on_device_(workbench.space() == MemorySpace::device) {
    if (!on_device_) return;
    input_ = Block(MemorySpace::pinned, max_bytes);
    output_ = Block(MemorySpace::pinned, max_bytes);
  }

  [[nodiscard]] std::string name() const override { return "mpi"; }

  [[nodiscard]] std::string description() const override {
    return std::string("stock MPI") + (on_device_ ? " through pinned copies" : "") +
           ", which reduces 8- and 16-bit floats as integers";
  }

  [[nodiscard]] bool gives_result(const support::Call& call) const override {
    const bool knows_type = !is_float(call.type) || element_bytes(call.type) >= 4;
    return !call.reduces() ||
           (knows_type && (call.op == ReduceOp::sum || call.op == ReduceOp::prod));
  }

  [[nodiscard]] bool works_in_place() const override { return false; }

  void run(const support::Call& call, const support::Buffers& buffers) override {
    if (!on_device_) return support::mpi().call(call, buffers, *world_.part);
    const support::Layout layout = call.layout(world_.rank);
    copy_memory(MemorySpace::device, input_.data(), buffers.input, layout.input_bytes);
    support::mpi().call(call, {input_.data(), output_.data()}, *world_.part);
    copy_memory(MemorySpace::device, buffers.output, output_.data(), layout.output_bytes);
  }

 private:
  const World& world_;
  bool on_device_;
  Block input_;
  Block output_;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_peer(const Workbench& workbench, const World& world,
                                         size_t max_bytes) {
  return std::make_unique<MpiPeer>(workbench, world, max_bytes);
}

}  // namespace venturi::bench
