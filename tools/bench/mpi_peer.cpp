#include <mpi.h>

#include <algorithm>

#include "tools/bench/transport.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

/// MPI has no floats below 32 bits. Integers of their size move as many bytes with less work.
MPI_Datatype mpi_type(ElementType type) {
  if (type == ElementType::f32) return MPI_FLOAT;
  if (type == ElementType::f64) return MPI_DOUBLE;
  switch (element_bytes(type)) {
    case 1: return MPI_UINT8_T;
    case 2: return MPI_UINT16_T;
    case 4: return MPI_UINT32_T;
    default: return MPI_UINT64_T;
  }
}

MPI_Op mpi_op(ReduceOp op) {
  switch (op) {
    case ReduceOp::prod: return MPI_PROD;
    case ReduceOp::max: return MPI_MAX;
    case ReduceOp::min: return MPI_MIN;
    default: return MPI_SUM;
  }
}

int mpi_rank(int rank) { return rank == nobody ? MPI_PROC_NULL : rank; }

void run_on_host(const Exchange& exchange, const u8* input, u8* output) {
  const size_t size = element_bytes(exchange.type);
  const size_t per_call = 1024 * mib / size;  // MPI counts in an int.
  MPI_Datatype type = mpi_type(exchange.type);
  for (size_t first = 0; first < exchange.count; first += per_call) {
    const auto count = static_cast<int>(std::min(per_call, exchange.count - first));
    if (exchange.reduction) {
      MPI_Allreduce(input + first * size, output + first * size, count, type,
                    mpi_op(*exchange.reduction), MPI_COMM_WORLD);
    } else {
      MPI_Sendrecv(input + first * size, count, type, mpi_rank(exchange.to), 0,
                   output + first * size, count, type, mpi_rank(exchange.from), 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    }
  }
}

class MpiPeer final : public Transport {
 public:
  MpiPeer(Workbench& workbench, size_t max_bytes)
      : on_device_(workbench.space() == MemorySpace::device) {
    if (!on_device_) return;
    input_ = Block(MemorySpace::pinned, max_bytes);
    output_ = Block(MemorySpace::pinned, max_bytes);
  }

  [[nodiscard]] std::string name() const override { return "mpi"; }

  [[nodiscard]] std::string description() const override {
    return std::string("stock MPI") + (on_device_ ? " through pinned copies" : "") +
           ", which reduces 8- and 16-bit floats as integers";
  }

  void run(const Exchange& exchange) override {
    if (!on_device_) return run_on_host(exchange, exchange.input, exchange.output);
    const size_t bytes = exchange.count * element_bytes(exchange.type);
    if (exchange.reduction || exchange.to != nobody) {
      support::copy_memory(MemorySpace::device, input_.data(), exchange.input, bytes);
    }
    run_on_host(exchange, input_.data(), output_.data());
    if (exchange.reduction || exchange.from != nobody) {
      support::copy_memory(MemorySpace::device, exchange.output, output_.data(), bytes);
    }
  }

 private:
  bool on_device_;
  Block input_;
  Block output_;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_peer(Workbench& workbench, size_t max_bytes) {
  return std::make_unique<MpiPeer>(workbench, max_bytes);
}

}  // namespace venturi::bench
