#include "tools/files/rans.hpp"

#include <algorithm>

#include <cmath>
#include <memory>
#include <numeric>

#include "codec/cpu/ranks.hpp"
#include "codec/cpu/vectors.hpp"
#include "tools/files/rans_rounds.hpp"

namespace venturi::files::rans {
namespace {

constexpr size_t presence_bytes = 256 / 8;

/// Their sum is `slots`, and none of a byte that occurs is 0.
Counts frequencies_for(const Counts& counts, size_t total) {
  Counts frequencies{};
  u32 sum = 0;
  for (size_t byte = 0; byte < counts.size(); ++byte) {
    if (counts[byte] == 0) continue;
    sum += frequencies[byte] =
        std::max(1U, static_cast<u32>((u64{counts[byte]} * slots + total / 2) / total));
  }
  // The greatest feel a slot the least.
  for (; sum > slots; --sum) --*std::ranges::max_element(frequencies);
  *std::ranges::max_element(frequencies) += slots - sum;
  return frequencies;
}

void append_table(const Counts& frequencies, std::vector<u8>& code) {
  const size_t presence = code.size();
  code.resize(presence + presence_bytes);
  for (size_t byte = 0; byte < frequencies.size(); ++byte) {
    if (frequencies[byte] == 0) continue;
    code[presence + byte / 8] |= static_cast<u8>(1 << byte % 8);
    code.insert(code.end(),
                {static_cast<u8>(frequencies[byte]), static_cast<u8>(frequencies[byte] >> 8)});
  }
}

/// Takes it from the start of `code`, and returns whether it is valid.
bool take_table(std::span<const u8>& code, Counts& frequencies) {
  if (code.size() < presence_bytes) return false;
  const std::span<const u8> presence = code.first(presence_bytes);
  code = code.subspan(presence_bytes);
  for (size_t byte = 0; byte < frequencies.size(); ++byte) {
    if ((presence[byte / 8] >> byte % 8 & 1) == 0) continue;
    if (code.size() < sizeof(u16)) return false;
    frequencies[byte] = load<u16>(code.data());
    code = code.subspan(sizeof(u16));
  }
  return std::reduce(frequencies.begin(), frequencies.end()) == slots;
}

/// Like encode_rounds_avx2(), but the last round may be short.
u8* encode_bytes(std::span<const u8> bytes, const Ranges& ranges, States& states, u8* words) {
  for (size_t i = bytes.size(); i-- > 0;) {
    u32 state = states[i % round_bytes];
    const u32 frequency = ranges[bytes[i]] % slots;
    const u32 is_full = state >= frequency << full_shift ? 1 : 0;
    store(words - sizeof(u16), static_cast<u16>(state));
    words -= is_full * sizeof(u16);
    state >>= is_full * word_bits;
    states[i % round_bytes] =
        state + state / frequency * (slots - frequency) + ranges[bytes[i]] / slots;
  }
  return words;
}

/// Returns whether the bytes take just those words.
bool decode_bytes(std::span<const u8> words, const Owners& owners, States& states,
                  std::span<u8> bytes) {
  size_t taken = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    u32 state = states[i % round_bytes];
    const u32 owner = owners[state % slots];
    bytes[i] = static_cast<u8>(owner);
    state = state / slots * ((owner >> 8) % slots) + (owner >> (8 + slot_bits));
    const u32 word = taken + sizeof(u16) <= words.size() ? load<u16>(&words[taken]) : 0;
    const u32 is_short = state < least_state ? 1 : 0;
    states[i % round_bytes] = state << (is_short * word_bits) | word * is_short;
    taken += is_short * sizeof(u16);
  }
  return taken == words.size();
}

}  // namespace

double entropy_bits(const Counts& counts) {
  const auto times_log = [](u32 count) { return count == 0 ? 0 : count * std::log2(count); };
  return times_log(std::reduce(counts.begin(), counts.end())) -
         std::transform_reduce(counts.begin(), counts.end(), 0.0, std::plus(), times_log);
}

void encode(std::span<const u8> bytes, std::vector<u8>& code) {
  const Counts frequencies = frequencies_for(
      codec::cpu::count_symbols(bytes.data(), static_cast<u32>(bytes.size())), bytes.size());
  append_table(frequencies, code);
  if (frequencies[bytes.front()] == slots) return;
  Ranges ranges;
  for (u32 byte = 0, first = 0; byte < ranges.size(); first += frequencies[byte++])
    ranges[byte] = first * slots + frequencies[byte];
  States states;
  states.fill(least_state);
  const size_t room = sizeof(states) + sizeof(u16) * bytes.size();
  const auto buffer = std::make_unique_for_overwrite<u8[]>(room);
  u8* const end = buffer.get() + room;
  const size_t in_vectors = codec::cpu::uses_avx2() ? bytes.size() / round_bytes * round_bytes : 0;
  u8* start = encode_bytes(bytes.subspan(in_vectors), ranges, states, end);
#ifdef VENTURI_AVX2
  if (in_vectors > 0) start = encode_rounds_avx2(bytes.first(in_vectors), ranges, states, start);
#endif
  start -= sizeof(states);
  store(start, states);
  code.insert(code.end(), start, end);
}

bool decode(std::span<const u8> code, std::span<u8> bytes) {
  Counts frequencies{};
  if (!take_table(code, frequencies)) return false;
  if (const auto* const only = std::ranges::find(frequencies, slots); only != frequencies.end()) {
    std::memset(bytes.data(), static_cast<int>(only - frequencies.begin()), bytes.size());
    return code.empty();
  }
  if (code.size() < sizeof(States)) return false;
  auto states = load<States>(code.data());
  code = code.subspan(sizeof(States));
  if (!std::ranges::all_of(states, [](u32 one) { return one >= least_state && one >> 31 == 0; }))
    return false;
  Owners owners;
  for (u32 byte = 0, slot = 0; byte < frequencies.size(); ++byte) {
    for (u32 place = 0; place < frequencies[byte]; ++place)
      owners[slot++] = (place * slots + frequencies[byte]) << 8 | byte;
  }
#ifdef VENTURI_AVX2
  if (codec::cpu::uses_avx2()) decode_rounds_avx2(code, owners, states, bytes);
#endif
  return decode_bytes(code, owners, states, bytes) &&
         std::ranges::count(states, least_state) == round_bytes;
}

}  // namespace venturi::files::rans
