// There are up to four steps, and each can end in forwarding:
//
// 1. What all ranks know without a message: the circumstances, the throttle, and their own size
//    where that tells them the others'.
// 2. With a root, *notes* of one byte, which tell the ranks whether there is a vote. They make a
//    small call wait for no rank that MPI's would not wait for.
// 3. The vote.
// 4. Where sizes are by pair, a check that the ends of each block agree.
#include "dropin/mpi/collective_choice.hpp"

#include <numeric>

#include "comm/routing/tuning.hpp"
#include "dropin/mpi/choice.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

/// SplitMix64's step.
u64 digest_with(u64 digest, u64 word) {
  u64 mixed = (digest ^ word) + 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

/// The notes of a gather or a scatter. They go by MPI's `v` forms, which pass over a count of 0.
class RootNotes {
 public:
  explicit RootNotes(const PlacedCall& call) : call_(call) {
    if (!call.is_root) return;
    places_.resize(static_cast<size_t>(call.ranks));
    std::iota(places_.begin(), places_.end(), 0);
    notes_.resize(places_.size());
    for (const int peer : places_)
      counts_.push_back(peer != call.rank && call.main_buffer().block_bytes(peer) > 0 ? 1 : 0);
  }

  /// The root knows all sizes. But a rank that gets nothing does not wait for it, so cannot vote.
  bool call_vote_on_scatter(bool is_wanted) {
    return tell(is_wanted && reaches_all(), call_.main_buffer().bytes() > 0);
  }

  /// A rank with a small block leaves at once, so there is a vote only if none has. The root must
  /// be told, since it may have offered more room than a rank needs.
  bool call_vote_on_gather(bool is_wanted) {
    const u8 own = is_wanted ? 1 : 0;
    const int count = !call_.is_root && call_.main_buffer().bytes() > 0 ? 1 : 0;
    check_handled(PMPI_Gatherv(&own, count, MPI_BYTE, notes_.data(), counts_.data(), places_.data(),
                               MPI_BYTE, call_.root, call_.comm));
    counts_.assign(notes_.begin(), notes_.end());
    return tell(reaches_all(), is_wanted);
  }

 private:
  [[nodiscard]] bool reaches_all() const {
    return std::ranges::count(counts_, 1) == call_.ranks - 1;
  }

  bool tell(bool of_root, bool listens) {
    std::ranges::fill(notes_, of_root ? 1 : 0);
    u8 heard = 0;
    check_handled(PMPI_Scatterv(notes_.data(), counts_.data(), places_.data(), MPI_BYTE, &heard,
                                !call_.is_root && listens ? 1 : 0, MPI_BYTE, call_.root,
                                call_.comm));
    return call_.is_root ? of_root : heard != 0;
  }

  const PlacedCall& call_;
  // By rank, and only at the root.
  std::vector<int> counts_;
  std::vector<int> places_;
  std::vector<u8> notes_;
};

class CollectiveChooser {
 public:
  CollectiveChooser(const PlacedCall& call, u64 bytes, MpiWrapper& wrapper)
      : call_(call), bytes_(bytes), wrapper_(wrapper), circumstances_(wrapper.circumstances) {}

  CollectiveChoice choose() && {
    const Outcome outcome = find_outcome();
    return {outcome, &wrapper_, type_, device_};
  }

 private:
  Outcome find_outcome() {
    const Outcome best =
        wrapper_.has_failed ? Outcome::no_link : circumstances_.best_outcome(call_.kind);
    if (best != Outcome::compressed) return is_large() ? best : Outcome::small;
    const u64 judged = is_large() ? judged_bytes() : 0;
    const bool is_wanted =
        judged > 0 && circumstances_.best_outcome(call_.kind, judged) == Outcome::compressed;
    if ((bytes_ == 0 && !call_.has_parts) || (!is_wanted && !sizes_may_differ()))
      return Outcome::small;
    if (circumstances_.may_skip_votes(call_.kind) && is_lopsided()) return Outcome::unserved;
    // Small all-to-alls vote only if they have parts, and must not silence the others.
    VoteThrottle& throttle =
        wrapper_.throttles[call_.kind == alltoall && call_.has_parts ? swap : call_.kind];
    if (circumstances_.may_skip_votes(call_.kind) && throttle.skips())
      return is_wanted ? Outcome::unasked : Outcome::small;
    const Outcome outcome =
        all_will_vote(is_wanted) ? vote(is_wanted ? judged : 0) : Outcome::small;
    throttle.note(outcome == Outcome::compressed);
    return outcome;
  }

  /// Most ranks of a gather or a scatter see only one block, so that has to be large.
  [[nodiscard]] bool is_large() const {
    constexpr u64 least = tuning::hand_over_between_hosts;
    if (bytes_ < least) return bytes_ > 0 && circumstances_.must_run(call_.kind);
    return (call_.kind != gather && call_.kind != scatter) || judged_bytes() >= least;
  }

  /// The size that the verdict is asked about. Of blocks, it is the mean of those that cross.
  [[gnu::noinline]] [[nodiscard]] u64 judged_bytes() const {
    const MpiBuffer& buffer = call_.main_buffer();
    if (!is_point_to_point(call_.kind)) return bytes_;
    if (buffer.parts == nullptr) return buffer.block_bytes();
    u64 crossing = 0;
    for (int peer = 0; peer < call_.ranks; ++peer)
      crossing += peer != call_.rank && buffer.parts->counts[peer] > 0 ? 1U : 0U;
    return crossing == 0 ? 0 : (bytes_ - buffer.block_bytes(call_.rank)) / crossing;
  }

  /// Whether one rank's piece, which crosses its link once for each peer, would take much longer
  /// than all pieces on a ring. That needs more than two ranks, which are all given the same sizes.
  [[nodiscard]] bool is_lopsided() const {
    if (!call_.has_parts || call_.has_sizes_by_pair()) return false;
    u64 largest = 0;
    for (int owner = 0; owner < call_.ranks; ++owner)
      largest = std::max(largest, call_.main_buffer().block_bytes(owner));
    return largest * static_cast<u64>(call_.ranks - 1) > bytes_ + bytes_ / 2;
  }

  /// The standard wants one size at both ends. But Open MPI lets a rank offer more room than it
  /// needs where there is a root, and in an all-gather of two, so there its size tells it nothing.
  [[nodiscard]] bool sizes_may_differ() const {
    return call_.has_sizes_by_pair() || (has_root(call_.kind) && call_.kind != reduce) ||
           (call_.kind == allgather && call_.ranks == 2);
  }

  [[gnu::noinline]] [[nodiscard]] bool all_will_vote(bool is_wanted) const {
    if (call_.kind == gather) return RootNotes(call_).call_vote_on_gather(is_wanted);
    if (call_.kind == scatter) return RootNotes(call_).call_vote_on_scatter(is_wanted);
    if (call_.kind != broadcast) return true;
    u8 of_root = is_wanted ? 1 : 0;
    check_handled(PMPI_Bcast(&of_root, 1, MPI_BYTE, call_.root, call_.comm));
    return of_root != 0;
  }

  [[nodiscard]] u64 shared_sizes() const {
    if (call_.has_sizes_by_pair()) return 0;
    const MpiBuffer& buffer = call_.main_buffer();
    if (!call_.has_parts) return buffer.block_bytes();
    u64 digest = 0;
    for (int owner = 0; owner < call_.ranks; ++owner)
      digest = digest_with(digest, buffer.block_bytes(owner));
    return digest;
  }

  /// Collective. Each end of a block adds its digest, and two that are equal cancel.
  [[nodiscard]] bool pairs_agree() const {
    u64 digests = 0;
    for (const auto& [is_sent, peer, buffer] : peer_blocks_of(call_)) {
      const auto from = static_cast<u64>(is_sent ? call_.rank : peer);
      const auto to = static_cast<u64>(is_sent ? peer : call_.rank);
      digests ^= digest_with(digest_with(0, from << 32 | to), buffer.bytes());
    }
    check_handled(PMPI_Allreduce(MPI_IN_PLACE, &digests, 1, MPI_UINT64_T, MPI_BXOR, call_.comm));
    return digests == 0;
  }

  [[gnu::noinline]] Outcome vote(u64 wanted_bytes) {
    const int send_device = call_.send.location().device;
    const int receive_device = call_.receive.location().device;
    device_ = std::max(send_device, receive_device);
    const int bound = wrapper_.communicator ? wrapper_.communicator->device() : no_device;
    const int device = std::max(device_, bound);
    const bool one_gpu =
        std::ranges::all_of(std::array{send_device, receive_device, bound},
                            [&](int other) { return other == no_device || other == device; });
    const std::optional<ElementType> type = call_.served_type();
    type_ = type.value_or(ElementType{});
    const u64 form = static_cast<u64>(call_.root) << 16 |
                     static_cast<u64>(reduce_op_of(call_.op).value_or(ReduceOp{})) << 8 |
                     static_cast<u64>(type_);
    const Vote all = Vote{.refuses = !type || !one_gpu ? 1U : 0U,
                          .on_device = device_ != no_device ? 1U : 0U,
                          .needs_creation = !wrapper_.communicator || device != bound ? 1U : 0U,
                          .wanted_bytes = wanted_bytes,
                          .sizes = Vote::Shared(shared_sizes()),
                          .form = Vote::Shared(form)}
                         .merged(call_.comm);
    if (all.wanted_bytes == 0) return Outcome::small;
    if (!all.is_unanimous()) return wanted_bytes > 0 ? Outcome::unserved : Outcome::small;
    return follow(all, device);
  }

  /// For a vote that all were in favour of. Our communicator has to reach `device`.
  Outcome follow(const Vote& all, int device) {
    const bool on_device = all.on_device != 0;
    bool is_created = all.needs_creation == 0;
    if (circumstances_.outcome(call_.kind, on_device) == Outcome::compressed &&
        !circumstances_.verdict(on_device) && !circumstances_.must_run(call_.kind) &&
        wrapper_.find_verdict(call_.comm, on_device, device_, device)) {
      is_created = true;
    }
    if (wrapper_.has_failed) return Outcome::no_link;
    const Outcome outcome = circumstances_.outcome(call_.kind, on_device, all.wanted_bytes);
    if (outcome != Outcome::compressed) return outcome;
    if (call_.has_sizes_by_pair() && !pairs_agree()) return Outcome::unserved;
    if (!is_created) wrapper_.create(call_.comm, device);
    return wrapper_.has_failed ? Outcome::no_link : Outcome::compressed;
  }

  const PlacedCall& call_;
  u64 bytes_;
  MpiWrapper& wrapper_;
  const Circumstances& circumstances_;
  int device_ = no_device;
  ElementType type_{};
};

}  // namespace

CollectiveChoice choose_for(const PlacedCall& call, u64 bytes, MpiWrapper* wrapper) {
  if (call.between_groups) return {Outcome::unserved};
  if (call.ranks == 1) return {Outcome::one_rank};
  if (only_observes()) return {Outcome::observed};
  if (call.receive.parts != nullptr && call.receive.parts->types) return {Outcome::unserved};
  if (wrapper == nullptr) wrapper = wrapper_of(call.comm);
  if (wrapper == nullptr) return {Outcome::unserved};
  return CollectiveChooser(call, bytes, *wrapper).choose();
}

}  // namespace venturi::dropin
