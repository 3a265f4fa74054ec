// Calls the codec's C API on host data, with the CPU or the GPU.
#pragma once

#include <venturi_codec.h>

#include "tests/harness/harness.hpp"

namespace venturi::test {

venturiDataType_t datatype_of(ElementType type);
size_t bound_of(size_t bytes);

template <class T>
T* pointer_to(const Buffer& buffer) {
  return reinterpret_cast<T*>(buffer.data());
}

/// The frame, and the rest of its room if `keep_room`.
Bytes compress(MemorySpace space, const Bytes& data, ElementType type, const char* codec,
               bool keep_room = false);

/// Throws the cause of a failure.
Bytes decompress(MemorySpace space, const Bytes& frame, size_t bytes);

Bytes compress_delta(MemorySpace space, const Bytes& data, const Bytes& base, ElementType type,
                     const char* codec = nullptr, size_t misalignment = 0);

class DeltaDecoder {
 public:
  DeltaDecoder(MemorySpace space, const Bytes& frame);

  /// Returns the cause of a failure, or nothing.
  std::string run(const u8* base, u8* output, size_t bytes) const;

 private:
  MemorySpace space_;
  Buffer frame_;
  Buffer results_;
};

}  // namespace venturi::test
