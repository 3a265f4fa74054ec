// The numbers, types and buffers of generated calls.
#pragma once

#include <cstring>
#include <map>

#include "tests/differential/mpi_step.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/generate.hpp"

namespace venturi::test {

using support::Bytes;

struct Number {
  const char* name = "byte";
  MPI_Datatype type = MPI_BYTE;
  ElementType element = ElementType::u8;  ///< Gives its size and its data.

  [[nodiscard]] size_t bytes() const { return element_bytes(element); }
  [[nodiscard]] bool is_real() const { return type == MPI_FLOAT || type == MPI_DOUBLE; }
};

inline Number draw_number(Dice& dice) {
  using enum ElementType;
  const Number single{"float", MPI_FLOAT, f32};
  const Number twice{"double", MPI_DOUBLE, f64};
  return dice.pick(std::array<Number, 14>{{single,
                                           single,
                                           single,
                                           twice,
                                           twice,
                                           {"int", MPI_INT, i32},
                                           {"unsigned", MPI_UNSIGNED, u32},
                                           {"long", MPI_LONG, i64},
                                           {"unsigned long", MPI_UNSIGNED_LONG, u64},
                                           {"int8", MPI_INT8_T, i8},
                                           {"uint8", MPI_UINT8_T, u8},
                                           {"uint64", MPI_UINT64_T, u64},
                                           {"short", MPI_SHORT, bf16},
                                           Number{}}});
}

/// Inputs repeat, which keeps them cheap. No chunk's or piece's size is a multiple.
constexpr size_t period = 1031;

inline Bytes period_of(ElementType element, u64 seed) {
  constexpr size_t starts = 16384;
  static const std::map<ElementType, Bytes> pools = [] {
    using enum ElementType;
    std::map<ElementType, Bytes> made;
    for (const ElementType type : {f32, f64, i32, u32, i64, u64, i8, u8, bf16})
      made[type] = support::tensor_like(type, starts + period, 1);
    return made;
  }();
  const u8* start = pools.at(element).data() + seed % starts * element_bytes(element);
  return {start, start + period * element_bytes(element)};
}

/// Its period is longer than a tile.
inline Bytes noise_of(u64 seed) {
  constexpr size_t bytes = 128 * period;
  static const Bytes pool = support::random_bytes(2 * bytes, 1);
  const u8* start = pool.data() + seed % bytes;
  return {start, start + bytes};
}

/// One way to name some numbers. The last three kinds round them up to elements of three.
class Shape {
 public:
  enum Kind : u8 { plain, whole, spaced, triples, strided, permuted };
  static constexpr int kinds = 6;

  static int width_of(Kind kind) { return kind >= triples ? 3 : 1; }
  static const char* name_of(Kind kind) {
    return std::array{"plain", "whole", "spaced", "triples", "strided", "permuted"}[kind];
  }

  Shape(Kind kind, const Number& number, int numbers)
      : count(kind == whole ? 1 : ceil_div(numbers, width_of(kind))),
        type(number.type),
        name(name_of(kind)),
        is_derived_(kind != plain) {
    constexpr std::array order = {2, 0, 1};
    MPI_Aint extent = 2 * static_cast<MPI_Aint>(number.bytes());
    switch (kind) {
      case plain: break;
      case whole: MPI_Type_contiguous(numbers, number.type, &type); break;
      case spaced: MPI_Type_create_resized(number.type, 0, extent, &type); break;
      case triples: MPI_Type_contiguous(3, number.type, &type); break;
      case strided: MPI_Type_vector(3, 1, 2, number.type, &type); break;
      case permuted: MPI_Type_create_indexed_block(3, 1, order.data(), number.type, &type);
    }
    if (is_derived_) MPI_Type_commit(&type);
    MPI_Aint lower = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    bytes = static_cast<size_t>(count * extent);
  }
  ~Shape() {
    if (is_derived_) MPI_Type_free(&type);
  }
  Shape(const Shape&) = delete;
  Shape& operator=(const Shape&) = delete;

  int count;
  MPI_Datatype type;
  const char* name;
  size_t bytes = 0;  ///< That it spans.

 private:
  bool is_derived_;
};

/// A buffer at an odd place between margins, which count in its digest.
class Area {
 public:
  /// MPI may overrun it by `slack` bytes. With any, the later margin does not count.
  Area(Dice& dice, MemorySpace space, size_t bytes, const Bytes& contents, size_t slack = 0)
      : start_(margin + 8 * static_cast<size_t>(dice.below(16))),
        bytes_(bytes),
        watched_bytes_(bytes + (slack > 0 ? 1 : 2) * margin),
        buffer_(dice.one_in(5) ? MemorySpace::host : space, start_ + bytes + margin + slack) {
    for (const size_t at : {start_ - margin, start_ + bytes})
      buffer_.write(at, Bytes(margin, edge));
    fill(contents);
  }

  [[nodiscard]] u8* data() const { return buffer_.data() + start_; }

  void fill(const Bytes& contents) const {
    if (bytes_ > 0) buffer_.repeat(contents, bytes_, start_);
  }

  /// Leaves all but its first `bytes` out of the digests.
  void keep_only(size_t bytes) { kept_ = bytes; }

  [[nodiscard]] size_t digest() const { return digest_of(watched()); }

  /// The digest that it would have if it were filled with `contents`.
  [[nodiscard]] size_t digest_with(const Bytes& contents) const {
    Bytes all(watched_bytes_, edge);
    for (size_t at = 0; at < bytes_; at += contents.size())
      std::memcpy(&all[margin + at], contents.data(), std::min(contents.size(), bytes_ - at));
    return digest_of(std::move(all));
  }

 private:
  static constexpr size_t margin = 64;
  static constexpr u8 edge = 0x5a;

  [[nodiscard]] Bytes watched() const { return buffer_.read(start_ - margin, watched_bytes_); }

  [[nodiscard]] size_t digest_of(Bytes all) const {
    std::fill_n(all.data() + margin + kept_, bytes_ - kept_, 0);
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(all.data()), all.size()});
  }

  size_t start_;
  size_t bytes_;
  size_t kept_ = bytes_;
  size_t watched_bytes_;
  support::Buffer buffer_;
};

}  // namespace venturi::test
