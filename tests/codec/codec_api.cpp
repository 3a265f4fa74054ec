#include "tests/codec/codec_api.hpp"

namespace venturi::test {

venturiDataType_t datatype_of(ElementType type) {
  if (type == ElementType::u16) return venturiUint16;
  return type == ElementType::i16 ? venturiInt16 : static_cast<venturiDataType_t>(type);
}

size_t bound_of(size_t bytes) {
  size_t bound = 0;
  REQUIRE(venturiCompressBound(bytes, &bound) == venturiSuccess);
  return bound;
}

Bytes compress(MemorySpace space, const Bytes& data, ElementType type, const char* codec,
               bool keep_room) {
  const Buffer input(space, data);
  const Guarded frame(space, Bytes(bound_of(data.size()), 0xEE));
  const Buffer size(space, sizeof(size_t));
  REQUIRE((space == MemorySpace::host
               ? venturiCompressHost(input.data(), data.size(), datatype_of(type), codec,
                                     frame.data(), bound_of(data.size()), pointer_to<size_t>(size))
               : venturiCompress(input.data(), data.size(), datatype_of(type), codec, frame.data(),
                                 bound_of(data.size()), pointer_to<size_t>(size), nullptr)) ==
          venturiSuccess);
  Bytes result = frame.read();
  if (!keep_room) result.resize(load<size_t>(size.read().data()));
  return result;
}

Bytes decompress(MemorySpace space, const Bytes& frame, size_t bytes) {
  const Buffer input(space, frame);
  const Guarded output(space, Bytes(bytes), 1);
  if (space == MemorySpace::host) {
    if (venturiDecompressHost(input.data(), frame.size(), output.data(), bytes) == venturiSuccess)
      return output.read();
    throw std::runtime_error(venturiGetLastError(nullptr));
  }
  const Buffer fault(space, Bytes(sizeof(venturiFault_t), 0xFF));
  REQUIRE(venturiDecompress(input.data(), frame.size(), output.data(), bytes,
                            pointer_to<venturiFault_t>(fault), nullptr) == venturiSuccess);
  if (const auto code = load<venturiFault_t>(fault.read().data()))
    throw std::runtime_error(venturiGetFaultString(code));
  return output.read();
}

Bytes compress_delta(MemorySpace space, const Bytes& data, const Bytes& base, ElementType type,
                     const char* codec, size_t misalignment) {
  const Guarded input(space, data, misalignment);
  const Guarded earlier(space, base, 3 * misalignment);
  const size_t bound = bound_of(data.size());
  const Guarded frame(space, Bytes(bound, 0xEE));
  const Buffer size(space, sizeof(size_t));
  REQUIRE(
      (space == MemorySpace::host
           ? venturiCompressDeltaHost(input.data(), earlier.data(), data.size(), datatype_of(type),
                                      codec, frame.data(), bound, pointer_to<size_t>(size))
           : venturiCompressDelta(input.data(), earlier.data(), data.size(), datatype_of(type),
                                  codec, frame.data(), bound, pointer_to<size_t>(size), nullptr)) ==
      venturiSuccess);
  Bytes result = frame.read();
  result.resize(load<size_t>(size.read().data()));
  return result;
}

DeltaDecoder::DeltaDecoder(MemorySpace space, const Bytes& frame)
    : space_(space), frame_(space, frame), results_(space, Bytes(2 * sizeof(u64), 0xFF)) {}

std::string DeltaDecoder::run(const u8* base, u8* output, size_t bytes) const {
  if (space_ == MemorySpace::host) {
    return venturiDecompressDeltaHost(frame_.data(), frame_.size(), base, output, bytes) ==
                   venturiSuccess
               ? ""
               : venturiGetLastError(nullptr);
  }
  REQUIRE(venturiDecompressDelta(frame_.data(), frame_.size(), base, output, bytes,
                                 pointer_to<u64>(results_) + 1,
                                 pointer_to<venturiFault_t>(results_), nullptr) == venturiSuccess);
  const auto fault = load<venturiFault_t>(results_.read().data());
  return fault == 0 ? "" : venturiGetFaultString(fault);
}

}  // namespace venturi::test
