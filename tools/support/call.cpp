#include "tools/support/call.hpp"

#include <algorithm>
#include <numeric>

namespace venturi::support {
namespace {

using enum Pattern;

size_t count_between(const Call& call, int from, int to) {
  if (call.pattern == alltoall) return call.count;
  return call.count * static_cast<size_t>((from + 2 * to + call.root) % 3);
}

size_t sum_of(const std::vector<size_t>& counts) {
  return std::reduce(counts.begin(), counts.end());
}

size_t input_count(const Call& call, int rank) {
  const size_t all = call.count * static_cast<size_t>(call.ranks);
  switch (call.pattern) {
    case send: return call.receiver_of(rank) == nobody ? 0 : call.count;
    case reducescatter: return all;
    case alltoall:
    case alltoallv: return sum_of(call.sent_by(rank).counts);
    case broadcast: return rank == call.root ? call.count : 0;
    case scatter: return rank == call.root ? all : 0;
    default: return call.count;
  }
}

}  // namespace

bool Call::reduces() const {
  return pattern == allreduce || pattern == reducescatter || pattern == reduce;
}

bool Call::can_be_delta() const {
  using enum Pattern;
  return pattern == send || pattern == sendrecv || pattern == broadcast || pattern == allgather;
}

bool Call::can_be_in_place() const {
  return pattern != send && pattern != sendrecv && pattern != alltoall && pattern != alltoallv;
}

size_t Call::blocks() const {
  const bool whole = pattern == send || pattern == sendrecv || pattern == allreduce ||
                     pattern == broadcast || pattern == reduce;
  return whole ? 1 : static_cast<size_t>(ranks);
}

int Call::receiver_of(int rank) const {
  const bool sends = pattern == sendrecv || (rank % 2 == 0 && rank + 1 < ranks);
  return sends ? (rank + 1) % ranks : nobody;
}

int Call::sender_to(int rank) const {
  return pattern == sendrecv || rank % 2 == 1 ? (rank + ranks - 1) % ranks : nobody;
}

Shares Call::sent_by(int rank) const {
  Shares shares;
  for (int to = 0; to < ranks; ++to) {
    shares.offsets.push_back(sum_of(shares.counts));
    shares.counts.push_back(count_between(*this, rank, to));
  }
  return shares;
}

Shares Call::received_by(int rank) const {
  if (pattern == alltoall) return sent_by(rank);
  Shares shares;
  for (int from = ranks; from-- > 0;) {
    shares.offsets.insert(shares.offsets.begin(), sum_of(shares.counts));
    shares.counts.insert(shares.counts.begin(), count_between(*this, from, rank));
  }
  return shares;
}

Layout Call::layout(int rank, bool in_place) const {
  Layout layout{.input_bytes = input_count(*this, rank) * element_bytes(type)};
  for (const Piece& piece : pieces(rank)) layout.output_bytes += piece.bytes;
  if (!in_place || layout.input_bytes == 0 || layout.output_bytes == 0) return layout;
  const size_t own_block = static_cast<size_t>(rank) * count * element_bytes(type);
  if (layout.input_bytes < layout.output_bytes) layout.input_offset = own_block;
  if (layout.input_bytes > layout.output_bytes) layout.output_offset = own_block;
  return layout;
}

std::vector<Piece> Call::pieces(int rank) const {
  const size_t size = element_bytes(type);
  const size_t block = count * size;
  const auto own = static_cast<size_t>(rank);
  if ((pattern == reduce || pattern == gather) && rank != root) return {};
  switch (pattern) {
    case send:
    case sendrecv:
      if (sender_to(rank) == nobody) return {};
      return {{0, block, sender_to(rank), 0}};
    case allreduce:
    case reduce: return {{0, block, nobody, 0}};
    case reducescatter: return {{0, block, nobody, own * block}};
    case broadcast: return {{0, block, root, 0}};
    case scatter: return {{0, block, root, own * block}};
    default: break;
  }
  std::vector<Piece> all;
  const Shares received = received_by(rank);
  for (int from = 0; from < ranks; ++from) {
    const auto index = static_cast<size_t>(from);
    all.push_back(pattern == allgather || pattern == gather
                      ? Piece{index * block, block, from, 0}
                      : Piece{received.offsets[index] * size, received.counts[index] * size, from,
                              sent_by(from).offsets[own] * size});
  }
  return all;
}

Reduction Call::reduction(std::vector<u64> hosts, std::vector<u64> islands) const {
  return {type,
          op,
          factors,
          std::move(hosts),
          pattern == reduce ? std::optional(root) : std::nullopt,
          std::move(islands)};
}

Bytes Call::reference(int rank, std::span<const Bytes> inputs, const std::vector<u64>& hosts,
                      const std::vector<u64>& islands) const {
  Bytes output(layout(rank).output_bytes);
  for (const Piece& piece : pieces(rank)) {
    std::vector<Bytes> parts;
    for (int from = 0; from < ranks; ++from) {
      if (piece.from != nobody && piece.from != from) continue;
      const auto part =
          std::span(inputs[static_cast<size_t>(from)]).subspan(piece.from_offset, piece.bytes);
      parts.emplace_back(part.begin(), part.end());
    }
    std::ranges::copy(
        reduces() ? reference_reduce(reduction(hosts, islands), parts) : parts.front(),
        output.data() + piece.offset);
  }
  return output;
}

}  // namespace venturi::support
