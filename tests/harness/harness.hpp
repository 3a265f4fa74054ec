// What the test programs share. TEST_MEMORY says where buffers are: host (the default), device, or
// mixed, which is device on even ranks.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "base/memory.hpp"
#include "tests/harness/catch.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/generate.hpp"

namespace venturi::test {

using support::Buffer;
using support::Bytes;

/// Runs the tests, or returns CTest's code for "skipped" if this machine cannot.
int run_catch(int argc, char** argv);

MemorySpace memory_under_test(int rank = 0);

std::vector<ElementType> all_types();
std::vector<ElementType> float_types();
std::vector<ReduceOp> all_ops();

/// Runs of many textures: tensors, zeros, sparse, short mantissas, special values and noise.
Bytes varied_data(ElementType type, size_t count, u64 seed);

/// One for each rank of a `premul_sum`: of both signs, and mostly no powers of two.
std::vector<u64> varied_factors(ElementType type, size_t ranks);

/// Empty if they are equal; otherwise where they first differ. Catch would print them whole.
std::string difference(const Bytes& actual, const Bytes& expected);

/// Contents at a chosen misalignment, between guard bytes.
class Guarded {
 public:
  Guarded(MemorySpace space, const Bytes& contents, size_t misalignment = 0);

  [[nodiscard]] u8* data() const { return buffer_.data() + start_; }

  /// Fails the test if a guard byte has changed.
  [[nodiscard]] Bytes read() const;

 private:
  size_t start_;
  size_t bytes_;
  Buffer buffer_;
};

/// How many trials to make: `full` under scripts/soak, and otherwise `few`.
size_t trials(size_t few, size_t full);

/// Changes one to three bytes, or with luck none: half of the time among the first `head`.
void damage(std::span<u8> bytes, size_t head, std::mt19937_64& random);

/// Sets an environment variable for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value);
  ~ScopedVariable();
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> previous_;
};

}  // namespace venturi::test
