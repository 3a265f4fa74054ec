// The numbers, types, operators and buffers of a generated collective.
#pragma once

#include <cstring>
#include <optional>

#include "tests/differential/mpi_step.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::test::collectives {

using support::Bytes;

struct Number {
  const char* name;
  MPI_Datatype type;
  ElementType element;  ///< Gives its size and its data.

  [[nodiscard]] bool is_real() const { return type == MPI_FLOAT || type == MPI_DOUBLE; }
};

Number draw_number(Dice& dice);

struct Operator {
  const char* name;
  MPI_Op op;
  std::optional<ReduceOp> rounding;  ///< If floats depend on the order under it.
};

Operator draw_operator(Dice& dice, const Number& number);

/// The elements of one block, for a message of `unit` bytes an element.
int draw_count(Dice& dice, size_t unit);

/// Inputs repeat, which keeps the reference cheap. No chunk's or piece's size is a multiple.
inline constexpr size_t period = 1031;

Bytes period_of(ElementType element, u64 seed);

/// One way to name `count` numbers: as they are, as one derived type, or with gaps between them.
class Shape {
 public:
  enum Kind : u8 { plain, whole, spaced };

  Shape(Kind kind, const Number& number, int numbers)
      : count(kind == whole ? 1 : numbers),
        type(number.type),
        bytes(static_cast<size_t>(numbers) * element_bytes(number.element) *
              (kind == spaced ? 2 : 1)),
        name(std::array{"plain", "whole", "spaced"}[kind]),
        is_derived_(kind != plain) {
    const auto stride = static_cast<MPI_Aint>(2 * element_bytes(number.element));
    if (kind == whole) MPI_Type_contiguous(numbers, number.type, &type);
    if (kind == spaced) MPI_Type_create_resized(number.type, 0, stride, &type);
    if (is_derived_) MPI_Type_commit(&type);
  }
  ~Shape() {
    if (is_derived_) MPI_Type_free(&type);
  }
  Shape(const Shape&) = delete;
  Shape& operator=(const Shape&) = delete;

  int count;
  MPI_Datatype type;
  size_t bytes;  ///< That one block spans.
  const char* name;

 private:
  bool is_derived_;
};

/// A buffer at an odd place between margins, which count in its digest.
class Area {
 public:
  Area(Dice& dice, MemorySpace space, size_t bytes, const Bytes& contents)
      : start_(8 * static_cast<size_t>(1 + dice.below(16))),
        bytes_(bytes),
        buffer_(dice.one_in(5) ? MemorySpace::host : space, filled_with(contents)) {}

  [[nodiscard]] u8* data() const { return buffer_.data() + start_; }
  [[nodiscard]] size_t digest() const { return digest_of(buffer_.read()); }
  [[nodiscard]] size_t digest_with(const Bytes& contents) const {
    return digest_of(filled_with(contents));
  }

  /// Leaves all but its first `bytes` out of the digests.
  void keep_only(size_t bytes) { kept_ = bytes; }

 private:
  [[nodiscard]] size_t digest_of(Bytes all) const {
    std::fill_n(all.data() + start_ + kept_, bytes_ - kept_, 0);
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(all.data()), all.size()});
  }

  [[nodiscard]] Bytes filled_with(const Bytes& contents) const {
    Bytes all(bytes_ + 2 * start_, 0x5a);
    for (size_t at = 0; at < bytes_; at += contents.size())
      std::memcpy(&all[start_ + at], contents.data(), std::min(contents.size(), bytes_ - at));
    return all;
  }

  size_t start_;
  size_t bytes_;
  size_t kept_ = bytes_;
  support::Buffer buffer_;
};

}  // namespace venturi::test::collectives
