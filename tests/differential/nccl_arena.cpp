#include "tests/differential/nccl_arena.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "tests/harness/collisions.hpp"
#include "tools/support/generate.hpp"

namespace venturi::differential {
namespace {

using support::Bytes;

constexpr size_t sample_bytes = 96 * kib;

Bytes make_sample(ElementType type, Style style) {
  const size_t size = element_bytes(type);
  const size_t count = sample_bytes / size;
  const Bytes noise = support::random_bytes(sample_bytes, 1);
  Bytes sample = style == Style::random ? noise : support::tensor_like(type, count, 1);
  for (size_t index = 0; index < count; ++index) {
    const auto set = [&](size_t whole, double scale = 1) {
      const double value = static_cast<double>(whole) / scale;
      support::set_element(type, sample, index,
                           is_float(type) ? support::float_bits(type, value) : whole);
    };
    const size_t chance = noise[index];
    if (style == Style::sparse && chance >= 12) set(0);
    if (style == Style::sorted) set(4 * index + chance % 4);
    if (style == Style::decimal) set(1000 + 7 * chance, 100);
    if (style == Style::constant) set(index * size / (24 * kib));
    if (style == Style::words) set(noise[noise[index / 24] % 8 * 24 + index % 24]);
    // Four of these add up exactly in every type.
    if (style == Style::whole) set(chance % 3);
  }
  return sample;
}

/// A window on a sample, since generating each input anew would take longer than sending it.
Bytes period_of(const Content& content, int turn) {
  static std::map<std::pair<ElementType, Style>, Bytes> samples;
  Bytes& sample = samples[{content.type, content.style}];
  if (sample.empty()) sample = make_sample(content.type, content.style);
  const u64 shift = content.change == Change::anew ? 1009 * turn : 0;
  const u64 window = (content.seed + shift) % ((sample_bytes - content.period_bytes) / 8);
  Bytes period(&sample[8 * window], &sample[8 * window] + content.period_bytes);
  if (content.change == Change::collision) return test::colliding_with(period, turn);
  if (content.change == Change::slight) {
    for (size_t at = size_t{8} * turn; at < period.size(); at += 200) ++period[at];
  }
  return period;
}

}  // namespace

Arena::Arena(MemorySpace space, size_t bytes, int rank, std::vector<u64> hosts)
    : space_(space),
      memory_(space, bytes),
      rank_(rank),
      hosts_(std::move(hosts)),
      expected_(bytes),
      actual_(bytes) {}

void Arena::expect(const Region& region, std::span<const u8> period, size_t start) {
  for (size_t done = 0; done < region.bytes;) {
    const size_t phase = (start + done) % period.size();
    const size_t bytes = std::min(period.size() - phase, region.bytes - done);
    std::memcpy(&expected_[region.offset + done], &period[phase], bytes);
    done += bytes;
  }
}

void Arena::fill(const Program& program, int turn) {
  std::fill_n(expected_.begin(), program.arena_bytes, static_cast<u8>(0x35 + turn));
  for (const Operation& operation : program.operations) {
    const int index = operation.part_of(rank_);
    if (index == none) continue;
    const Part& part = operation.parts[index];
    if (part.source == none)
      expect(part.origin.bytes > 0 ? part.origin : part.input, period_of(part.content, turn));
    if (part.factor.bytes > 0)
      std::memcpy(&expected_[part.factor.offset], &operation.shape.factors[index],
                  part.factor.bytes);
  }
  memory_.write(0, std::span(expected_).first(program.arena_bytes));
}

Bytes Arena::reduced(const Operation& operation, int turn) const {
  std::vector<Bytes> operands;
  std::vector<u64> hosts;
  for (const Part& part : operation.parts) {
    const Bytes period = period_of(part.content, turn);
    const auto used = std::span(period).first(std::min(period.size(), part.input.bytes));
    operands.emplace_back(used.begin(), used.end());
    hosts.push_back(hosts_[part.rank]);
  }
  return support::reference_reduce(operation.shape.reduction(hosts), operands);
}

void Arena::expect_output(const Operation& operation, int turn) {
  const int index = operation.part_of(rank_);
  for (const support::Piece& piece : operation.shape.pieces(index)) {
    const Region region{operation.parts[index].output.offset + piece.offset, piece.bytes};
    if (piece.from == support::nobody) {
      expect(region, reduced(operation, turn), piece.from_offset);
    } else {
      expect(region, period_of(operation.parts[piece.from].content, turn), piece.from_offset);
    }
  }
}

std::string Arena::compare(const Region& region, const std::string& name) const {
  const u8* actual = &actual_[region.offset];
  const u8* expected = &expected_[region.offset];
  if (std::memcmp(actual, expected, region.bytes) == 0) return {};
  const auto [got, wanted] = std::mismatch(actual, actual + region.bytes, expected);
  return concat("byte ", got - actual, " of the ", region.bytes, " in ", name, " is 0x", std::hex,
                int{*got}, ", not 0x", int{*wanted});
}

std::string Arena::check_reduction(const Operation& operation, int turn, const Digests* stock,
                                   Digests& digests) {
  const Region& output = operation.parts[operation.part_of(rank_)].output;
  const std::string_view got(reinterpret_cast<const char*>(&actual_[output.offset]), output.bytes);
  digests.push_back(std::hash<std::string_view>{}(got));
  if (stock == nullptr || stock->at(digests.size() - 1) == digests.back()) {
    std::memcpy(&expected_[output.offset], got.data(), got.size());
    return {};
  }
  expect_output(operation, turn);
  const std::string wrong = compare(output, "the output");
  if (!wrong.empty()) return "it is neither the stock library's nor the reference's: " + wrong;
  return is_float(operation.shape.type) ? "" : "it is the reference's, but not the stock library's";
}

std::string Arena::check(const Program& program, int turn, const Digests* stock, Digests& digests) {
  copy_memory(space_, actual_.data(), memory_.data(), program.arena_bytes);
  std::string first;
  for (int number = 0; number < std::ssize(program.operations); ++number) {
    const Operation& operation = program.operations[number];
    const int index = operation.part_of(rank_);
    if (index == none) continue;
    const Part& part = operation.parts[index];
    if (part.origin.bytes > 0) expect(part.input, period_of(part.content, turn));
    std::string wrong;
    if (operation.shape.reduces()) {
      wrong = check_reduction(operation, turn, stock, digests);
    } else {
      expect_output(operation, turn);
      wrong = compare(part.output, "the output");
    }
    std::memcpy(&expected_[part.snapshot.offset], &expected_[part.output.offset],
                part.snapshot.bytes);
    if (wrong.empty()) wrong = compare(part.snapshot, "the stream's copy of the output");
    if (wrong.empty()) wrong = compare(part.input, "the input");
    if (first.empty() && !wrong.empty())
      first = concat(describe(program, number, rank_), ": ", wrong);
  }
  if (first.empty()) first = compare({0, program.arena_bytes}, "the arena, outside any buffer,");
  return first.empty() ? first : concat("turn ", turn, ", ", first);
}

}  // namespace venturi::differential
