#include "tests/harness/harness.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.hpp"

namespace venturi::test {
namespace {

constexpr size_t guard_bytes = 256;
constexpr u8 guard_value = 0xA5;

u64 special_value(ElementType type, std::mt19937_64& random) {
  const u64 sign = u64{1} << (8 * element_bytes(type) - 1);
  const u64 infinity = is_float(type) ? support::float_bits(type, HUGE_VAL) : sign - 1;
  const u64 one = is_float(type) ? support::float_bits(type, 1) : 1;
  const u64 nan_with_payload = infinity | (random() % sign) | 1;
  const std::array<u64, 8> magnitudes = {0,   1,        random() % 8, infinity - 1,
                                         one, infinity, sign - 1,     nan_with_payload};
  return magnitudes.at(random() % magnitudes.size()) | (random() & sign);
}

Bytes textured_run(ElementType type, size_t count, std::mt19937_64& random) {
  Bytes run = support::tensor_like(type, count, random());
  const u32 bits = 8 * element_bytes(type);
  const u64 texture = random() % 10;
  const u64 percent = random() % 101;
  const u64 kept_bits = ~u64{0} << (random() % bits);
  const u64 constant = random();
  for (size_t i = 0; i < count; ++i) {
    u64 element = support::element_at(type, run, i);
    const bool chosen = random() % 100 < percent;
    if (texture == 0 || (texture <= 2 && chosen)) element = 0;
    if (texture == 2 || texture == 3) element &= kept_bits & ~(u64{1} << (bits - 1));
    if (texture == 4 && chosen) element = special_value(type, random);
    if (texture == 5 && chosen) element = random();
    if (texture == 6) element = constant;
    if (texture == 7) element ^= (random() % (1 + random() % 32)) << (bits - 6);
    support::set_element(type, run, i, element);
  }
  return run;
}

}  // namespace

std::vector<ElementType> all_types() {
  std::vector<ElementType> types(operation_type_count);
  for (size_t i = 0; i < types.size(); ++i) types[i] = static_cast<ElementType>(i);
  return types;
}

std::vector<ElementType> float_types() {
  std::vector<ElementType> types = all_types();
  std::erase_if(types, [](ElementType type) { return !is_float(type); });
  return types;
}

std::vector<ReduceOp> all_ops() {
  return {ReduceOp::sum, ReduceOp::prod, ReduceOp::max,
          ReduceOp::min, ReduceOp::avg,  ReduceOp::premul_sum};
}

std::vector<u64> varied_factors(ElementType type, size_t ranks) {
  std::vector<u64> factors(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    const auto whole = static_cast<std::int64_t>(5 * rank % 11) - 3;
    factors[rank] = is_float(type) ? support::float_bits(type, static_cast<double>(whole) / 7)
                                   : static_cast<u64>(whole);
  }
  return factors;
}

Bytes varied_data(ElementType type, size_t count, u64 seed) {
  std::mt19937_64 random(seed);
  Bytes data;
  for (size_t left = count; left > 0;) {
    const size_t length = std::min<size_t>(left, 1 + random() % (24 * kib / element_bytes(type)));
    const Bytes run = textured_run(type, length, random);
    data.insert(data.end(), run.begin(), run.end());
    left -= length;
  }
  return data;
}

std::string difference(const Bytes& actual, const Bytes& expected) {
  if (actual.size() != expected.size())
    return concat(actual.size(), " bytes for ", expected.size());
  if (actual == expected) return {};
  const auto [ours, theirs] = std::ranges::mismatch(actual, expected);
  return concat("byte ", ours - actual.begin(), " of ", actual.size(), " is ", int{*ours}, " for ",
                int{*theirs});
}

Guarded::Guarded(MemorySpace space, const Bytes& contents, size_t misalignment)
    : start_(guard_bytes + misalignment),
      bytes_(contents.size()),
      buffer_(space, Bytes(start_ + bytes_ + guard_bytes, guard_value)) {
  buffer_.write(start_, contents);
}

Bytes Guarded::read() const {
  const Bytes all = buffer_.read();
  const std::span whole(all);
  const auto intact = [](u8 byte) { return byte == guard_value; };
  CHECK(std::ranges::all_of(whole.first(start_), intact));
  CHECK(std::ranges::all_of(whole.last(guard_bytes), intact));
  const auto contents = whole.subspan(start_, bytes_);
  return {contents.begin(), contents.end()};
}

size_t trials(size_t few, size_t full) { return std::getenv("TEST_SOAK") == nullptr ? few : full; }

void damage(std::span<u8> bytes, size_t head, std::mt19937_64& random) {
  for (u64 changes = 1 + random() % 3; changes > 0; --changes) {
    const size_t reach = random() % 2 == 0 ? std::min(bytes.size(), head) : bytes.size();
    u8& byte = bytes[random() % reach];
    byte = static_cast<u8>(random() % 4 == 0 ? random() : byte ^ 1U << (random() % 8));
  }
}

ScopedVariable::ScopedVariable(const char* name, const char* value) : name_(name) {
  if (const char* previous = std::getenv(name)) previous_ = previous;
  setenv(name, value, 1);
}

ScopedVariable::~ScopedVariable() {
  if (previous_) {
    setenv(name_, previous_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

}  // namespace venturi::test
