#include "tools/support/generate.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace venturi::support {

Bytes tensor_like(ElementType type, size_t count, u64 seed) {
  constexpr size_t row_length = 1024;
  const double typical = !is_float(type) ? 20 : element_bytes(type) == 1 ? 8 : 0.02;
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  Bytes elements(count * element_bytes(type));
  double scale = typical;
  for (size_t index = 0; index < count; ++index) {
    if (index % row_length == 0) scale = typical * std::exp(0.25 * normal(random));
    const double value = scale * normal(random);
    set_element(type, elements, index,
                is_float(type) ? float_bits(type, value) : static_cast<u64>(std::llround(value)));
  }
  return elements;
}

Bytes random_bytes(size_t bytes, u64 seed) {
  std::mt19937_64 random(seed);
  Bytes data(bytes);
  for (size_t offset = 0; offset < bytes; offset += sizeof(u64)) {
    const u64 word = random();
    std::memcpy(&data[offset], &word, std::min(sizeof(word), bytes - offset));
  }
  return data;
}

}  // namespace venturi::support
