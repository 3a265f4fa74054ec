// The C API of the codecs alone.
#include <venturi_codec.h>

#include "codec/catalog.hpp"
#include "codec/cpu/codec.hpp"
#include "codec/gpu/codec.hpp"
#include "comm/api/handles.hpp"
#include "comm/calls/requests.hpp"

using namespace venturi;

namespace {

static_assert(VENTURI_FRAME_ALIGNMENT == codec::frame_unit);
static_assert(VENTURI_FRAME_HEADER_BYTES == sizeof(codec::FrameHeader));
static_assert(sizeof(venturiFault_t) == sizeof(codec::Fault) && std::is_same_v<size_t, u64>);

/// An argument that points to memory.
struct Region {
  const char* name;
  const void* start;
  size_t bytes;
  size_t alignment = 1;  ///< That a GPU needs.
};

void check_size(size_t bytes) {
  if (bytes <= codec::max_chunk_bytes) return;
  throw Error(Status::invalid_argument, "a frame holds at most ", codec::max_chunk_bytes,
              " bytes, not ", bytes);
}

void check_apart(const Region& from, const Region& to) {
  for (const Region& region : {from, to}) {
    if (region.bytes > 0) required(static_cast<const u8*>(region.start), region.name);
  }
  if (overlap(from.start, from.bytes, to.start, to.bytes)) {
    throw Error(Status::invalid_argument, from.name, " and ", to.name, " overlap");
  }
}

ElementType element_type_of(venturiDataType_t datatype) {
  if (datatype == venturiInt16) return ElementType::i16;
  return datatype == venturiUint16 ? ElementType::u16 : checked_type(datatype);
}

codec::Work encoding(const void* input, size_t bytes, venturiDataType_t datatype, const char* name,
                     void* frame, size_t capacity) {
  check_size(bytes);
  const size_t bound = codec::max_frame_bytes(bytes);
  if (capacity < bound) {
    throw Error(Status::invalid_argument, "the capacity is ", capacity, ", but a frame of ", bytes,
                " bytes can take ", bound);
  }
  check_apart({"input", input, bytes}, {"frame", frame, bound});
  return {.bytes = bytes,
          .type = element_type_of(datatype),
          .codec = name == nullptr ? Codec::automatic : codec::parse_codec("the codec", name),
          .frame = static_cast<u8*>(frame)};
}

codec::Work decoding(const void* frame, size_t available, void* output, size_t bytes) {
  check_size(bytes);
  // Only the header is sure to be the frame's.
  check_apart({"frame", frame, std::min(available, sizeof(codec::FrameHeader))},
              {"output", output, bytes});
  return {.bytes = bytes, .output = static_cast<u8*>(output)};
}

/// Keeps a bound from being mistaken for the mark of a plain buffer.
u64 bounded(size_t available) { return std::min(available, codec::Operand::plain - 1); }

codec::FrameHeader header_of(const void* frame, size_t available) {
  if (available < sizeof(codec::FrameHeader)) throw codec::FrameError(codec::Fault::truncated);
  return load<codec::FrameHeader>(&required(static_cast<const u8*>(frame), "frame"));
}

codec::Operand frame_on_host(const void* frame, size_t available) {
  return {static_cast<const u8*>(frame),
          codec::frame_length(header_of(frame, available), bounded(available))};
}

/// The base may be the work's output, but no part of that or of its frame.
codec::Work against(const void* base, codec::Work work) {
  const Region region{"base", base, work.bytes};
  if (work.frame != nullptr) {
    check_apart(region, {"frame", work.frame, codec::max_frame_bytes(work.bytes)});
  } else if (base != work.output) {
    check_apart(region, {"output", work.output, work.bytes});
  }
  work.base = static_cast<const u8*>(base);
  work.base_use = codec::BaseUse::named;
  return work;
}

/// Checks that the current GPU can address the regions, and calls `enqueue`.
template <class Enqueue>
void on_gpu(std::initializer_list<Region> regions, [[maybe_unused]] Enqueue enqueue) {
  const DeviceSearch gpus = find_devices();
  if (gpus.current == no_device) throw Error(Status::invalid_usage, gpus.why_none);
  const DeviceScope scope(gpus.current);
  for (const Region& region : regions) {
    if (region.bytes == 0) continue;
    const Location location = locate(&required(static_cast<const u8*>(region.start), region.name));
    if (location.device == no_device && location.pageable) {
      throw Error(Status::invalid_argument, region.name,
                  " is pageable host memory, which the GPU cannot address");
    }
    if (location.device != no_device && location.device != gpus.current) {
      throw Error(Status::invalid_argument, region.name, " is on GPU ", location.device,
                  ", but the current one is ", gpus.current);
    }
    if (reinterpret_cast<uintptr_t>(region.start) % region.alignment != 0) {
      throw Error(Status::invalid_argument, region.name, " is not aligned to ", region.alignment,
                  " bytes");
    }
  }
  if constexpr (VENTURI_WITH_CUDA) enqueue();
}

}  // namespace

const char* venturiGetFaultString(venturiFault_t fault) {
  return fault == 0 ? "no fault" : codec::describe(static_cast<codec::Fault>(fault));
}

venturiResult_t venturiCompressBound(size_t bytes, size_t* maxFrameBytes) {
  return guarded(__func__, nullptr, [&] {
    check_size(bytes);
    required(maxFrameBytes, "maxFrameBytes") = codec::max_frame_bytes(bytes);
  });
}

venturiResult_t venturiCompress(const void* input, size_t bytes, venturiDataType_t datatype,
                                const char* codec, void* frame, size_t capacity, size_t* frameBytes,
                                venturiStream_t stream) {
  return guarded(__func__, nullptr, [&] {
    const codec::Work work = encoding(input, bytes, datatype, codec, frame, capacity);
    on_gpu({{"input", input, bytes},
            {"frame", frame, capacity, codec::frame_unit},
            {"frameBytes", frameBytes, sizeof(size_t), alignof(size_t)}},
           [&] {
             codec::gpu::enqueue_encoding(work, static_cast<const u8*>(input), frameBytes, stream);
           });
  });
}

venturiResult_t venturiDecompress(const void* frame, size_t available, void* output, size_t bytes,
                                  venturiFault_t* fault, venturiStream_t stream) {
  return guarded(__func__, nullptr, [&] {
    const codec::Work work = decoding(frame, available, output, bytes);
    on_gpu({{"frame", frame, available, codec::frame_unit},
            {"output", output, bytes},
            {"fault", fault, sizeof(*fault), alignof(venturiFault_t)}},
           [&] {
             codec::gpu::enqueue_decoding(work, static_cast<const u8*>(frame), bounded(available),
                                          reinterpret_cast<codec::Fault*>(fault), stream);
           });
  });
}

venturiResult_t venturiCompressHost(const void* input, size_t bytes, venturiDataType_t datatype,
                                    const char* codec, void* frame, size_t capacity,
                                    size_t* frameBytes) {
  return guarded(__func__, nullptr, [&] {
    size_t& result = required(frameBytes, "frameBytes");
    const codec::Operand operand{static_cast<const u8*>(input)};
    result =
        codec::cpu::run({encoding(input, bytes, datatype, codec, frame, capacity), {&operand, 1}});
  });
}

venturiResult_t venturiDecompressHost(const void* frame, size_t available, void* output,
                                      size_t bytes) {
  return guarded(__func__, nullptr, [&] {
    const codec::Work work = decoding(frame, available, output, bytes);
    const codec::Operand operand = frame_on_host(frame, available);
    codec::cpu::run({work, {&operand, 1}});
  });
}

venturiResult_t venturiCompressDelta(const void* input, const void* base, size_t bytes,
                                     venturiDataType_t datatype, const char* codec, void* frame,
                                     size_t capacity, size_t* frameBytes, venturiStream_t stream) {
  return guarded(__func__, nullptr, [&] {
    const codec::Work work =
        against(base, encoding(input, bytes, datatype, codec, frame, capacity));
    on_gpu({{"input", input, bytes},
            {"base", base, bytes},
            {"frame", frame, capacity, codec::frame_unit},
            {"frameBytes", frameBytes, sizeof(size_t), alignof(size_t)}},
           [&] {
             codec::gpu::enqueue_encoding(work, static_cast<const u8*>(input), frameBytes, stream);
           });
  });
}

venturiResult_t venturiDecompressDelta(const void* frame, size_t available, const void* base,
                                       void* output, size_t bytes, uint64_t* scratch,
                                       venturiFault_t* fault, venturiStream_t stream) {
  return guarded(__func__, nullptr, [&] {
    const codec::Work work = against(base, decoding(frame, available, output, bytes));
    check_apart({"scratch", scratch, sizeof(*scratch)}, {"fault", fault, sizeof(*fault)});
    on_gpu({{"frame", frame, available, codec::frame_unit},
            {"base", base, bytes},
            {"output", output, bytes},
            {"scratch", scratch, sizeof(*scratch), alignof(uint64_t)},
            {"fault", fault, sizeof(*fault), alignof(venturiFault_t)}},
           [&] {
             codec::gpu::enqueue_delta_decoding(
                 work, {static_cast<const u8*>(frame), bounded(available)}, scratch,
                 reinterpret_cast<codec::Fault*>(fault), stream);
           });
  });
}

venturiResult_t venturiCompressDeltaHost(const void* input, const void* base, size_t bytes,
                                         venturiDataType_t datatype, const char* codec, void* frame,
                                         size_t capacity, size_t* frameBytes) {
  return guarded(__func__, nullptr, [&] {
    size_t& result = required(frameBytes, "frameBytes");
    const codec::Work work =
        against(base, encoding(input, bytes, datatype, codec, frame, capacity));
    const codec::Operand operand{static_cast<const u8*>(input)};
    result = codec::cpu::run({work, {&operand, 1}});
  });
}

venturiResult_t venturiDecompressDeltaHost(const void* frame, size_t available, const void* base,
                                           void* output, size_t bytes) {
  return guarded(__func__, nullptr, [&] {
    const codec::Work work = against(base, decoding(frame, available, output, bytes));
    const codec::Operand operand = frame_on_host(frame, available);
    codec::cpu::run({work, {&operand, 1}});
  });
}

venturiResult_t venturiGetFrameInfo(const void* frame, size_t available, size_t* bytes,
                                    size_t* frameBytes) {
  return guarded(__func__, nullptr, [&] {
    const codec::FrameHeader header = header_of(frame, available);
    const auto* const start = static_cast<const u8*>(frame);
    const codec::Fault fault =
        codec::check_header(start, std::max(header.frame_bytes, sizeof(header)), header.raw_bytes);
    if (fault != codec::Fault::needs_base) codec::throw_if_faulty(fault);
    if (header.raw_bytes > codec::max_chunk_bytes)
      throw codec::FrameError(codec::Fault::bad_header);
    required(bytes, "bytes") = header.raw_bytes;
    required(frameBytes, "frameBytes") = header.frame_bytes;
  });
}
