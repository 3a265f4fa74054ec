#include "dropin/mpi/messages/policy.hpp"

#include "codec/catalog.hpp"
#include "dropin/mpi/buffers.hpp"
#include "pipeline/transport/net/interface.hpp"

namespace venturi::dropin::messages {
namespace {

/// Where MPI cannot take device memory, the other way is a copy of the whole at each end.
constexpr u64 least_bytes_beside_host_copies = mib;

}  // namespace

Policy::Policy(const Job* job, const Options& options)
    : job_(job),
      options_(options),
      rate_(options.link_gbps > 0 ? options.link_gbps / 8 : tuning::presumed_network_rate) {
  if (job != nullptr) PMPI_Comm_rank(job->comm(), &rank_);
}

void Policy::note_rate(double link_gbps) {
  if (options_.link_gbps == 0 && link_gbps > 0) rate_ = link_gbps / 8;
}

void Policy::follow(const Verdict& verdict) {
  verdict_ = verdict;
  insists_ = options_.link == LinkKind::mpi;
  // With RDMA, MPI moves a message while the program computes.
  holds_requests_ = insists_ || list_rdma_ports(read_surroundings()).empty();
}

Circumstances Policy::circumstances_of(std::span<const int> ranks) const {
  Circumstances circumstances = job_->circumstances_of(ranks);
  if (circumstances.verdict(false)) return circumstances;
  circumstances.set_verdict(false, verdict_);
  // A GPU codes faster than the core that was tried.
  Verdict on_device = verdict_;
  u64& least = on_device.from_bytes[Verdict::send];
  if (circumstances.lacks_cuda_awareness()) least = std::min(least, least_bytes_beside_host_copies);
  circumstances.set_verdict(true, on_device);
  return circumstances;
}

std::vector<int> Policy::all_ranks() const { return job_->ranks_of(MPI_COMM_WORLD); }

Outcome Policy::best_outcome() const {
  return circumstances_of(all_ranks()).best_outcome(OperationKind::send);
}

bool Policy::needs_trial() const {
  const Circumstances all = job_->circumstances_of(all_ranks());
  return !all.verdict(false) && all.outcome(OperationKind::send, false) == Outcome::compressed;
}

Outcome Policy::judge(int peer, bool on_device, u64 bytes) const {
  if (peer == rank_) return Outcome::one_machine;
  return circumstances_of(std::array{rank_, peer}).outcome(OperationKind::send, on_device, bytes);
}

// After so long a wait, the gain would be a few percent of the whole.
double Policy::long_patience(u64 bytes) const {
  return std::min(0.01 + 32 * static_cast<double>(bytes) / rate_ / 1e9, 1.0);
}

double Policy::short_patience(u64 bytes) const {
  constexpr double few_round_trips = 250e-6;
  return insists_ ? long_patience(bytes) / 8
                  : std::min(few_round_trips + static_cast<double>(bytes) / rate_ / 1e9 / 32, 1.0);
}

// A launch and its wait take a GPU as long as most of a chunk does.
u64 Policy::chunk_bytes(u64 bytes, bool on_device) const {
  const u64 least = on_device ? 512 * kib : 64 * kib;
  const u64 eighth = std::clamp<u64>(bytes / 8, least, tuning::cpu_chunk_bytes);
  const u64 chunk = options_.chunk_bytes > 0 ? std::min<u64>(eighth, options_.chunk_bytes) : eighth;
  return round_up<u64>(chunk, codec::tile_bytes);
}

codec::Allowed Policy::allowed(bool is_decoded_on_device) const {
  const auto on = [&](size_t sms) -> codec::SchemeSet {
    return codec::schemes_that_outrun(rate_, sms) | codec::only(codec::Scheme::floats);
  };
  return {.on_gpu = on(is_decoded_on_device ? tuning::sms_for_pcie : 0), .on_cpu = on(0)};
}

}  // namespace venturi::dropin::messages
