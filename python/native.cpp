// The Python package's calls. Unlike the C API's they wait for their results, and take the device.
#include <dlfcn.h>
#include <venturi_codec.h>

#include <map>
#include <mutex>

#include "base/device.hpp"
#include "base/memory.hpp"
#include "base/per_thread.hpp"
#include "codec/frame.hpp"
#include "dropin/tally.hpp"
#include "tools/run/summary.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#include "base/driver.hpp"
#endif

namespace venturi {
namespace {

/// What a GPU reports.
struct Results {
  size_t frame_bytes;
  u64 scratch;
  venturiFault_t fault;
};

/// Where one call runs, for as long as that lasts.
class Place {
 public:
  Place(int device, CUstream_st* stream) : scope_(device), stream_(stream) {
    if (device == no_device) return;
#if VENTURI_WITH_CUDA
    if (capture_id(stream) != 0)
      throw Error(Status::invalid_usage, "the call waits for its stream, so it cannot be captured");
    context_ = context_id();
    const std::lock_guard lock(mutex());
    auto spare = spares().extract(context_);
    results_ = spare ? std::move(spare.mapped()) : Block(MemorySpace::device, sizeof(Results));
#else
    throw_no_cuda();
#endif
  }

  // Freeing would wait for all kernels.
  ~Place() {
    const std::lock_guard lock(mutex());
    if (is_gpu()) spares().emplace(context_, std::move(results_));
  }

  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;

  [[nodiscard]] bool is_gpu() const { return results_.data() != nullptr; }
  [[nodiscard]] Results* results() const { return reinterpret_cast<Results*>(results_.data()); }

  /// After the stream's work. It waits for that.
  void copy(void* to, const void* from, size_t bytes) const {
    if (!is_gpu()) return copy_memory(MemorySpace::host, to, from, bytes);
#if VENTURI_WITH_CUDA
    VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
    VENTURI_CUDA(cudaStreamSynchronize(stream_));
#endif
  }

  template <class T>
  T read(const T* from) const {
    T value{};
    copy(&value, from, sizeof(T));
    return value;
  }

 private:
  static std::mutex& mutex() {
    static std::mutex instance;
    return instance;
  }

  static std::multimap<u64, Block>& spares() {
    static auto* const by_context = new std::multimap<u64, Block>;
    return *by_context;
  }

  DeviceScope scope_;
  [[maybe_unused]] CUstream_st* stream_;
  u64 context_ = 0;
  Block results_;
};

void check(venturiResult_t result) {
  if (result == venturiSuccess) return;
  const std::string_view text = venturiGetLastError(nullptr);
  throw Error(static_cast<Status>(result), text.substr(text.find(": ") + 2));  // Without the name.
}

/// It lasts until the thread's next call.
template <class MakeText>
const char* kept(const MakeText& make_text) noexcept {
  try {
    return (of_this_thread<std::string, Place>() = make_text()).c_str();
  } catch (...) {
    return "out of host memory";
  }
}

/// Returns the message of what `call` throws, or null.
template <class Call>
const char* message_of(const Call& call) noexcept {
  try {
    call();
    return nullptr;
  } catch (...) {
    return kept([] { return std::string(current_error().what()); });
  }
}

void decompress(const Place& place, CUstream_st* stream, const void* frame, size_t available,
                const void* base, void* output, size_t bytes) {
  if (!place.is_gpu()) {
    return check(base == nullptr
                     ? venturiDecompressHost(frame, available, output, bytes)
                     : venturiDecompressDeltaHost(frame, available, base, output, bytes));
  }
  Results* const results = place.results();
  check(base == nullptr
            ? venturiDecompress(frame, available, output, bytes, &results->fault, stream)
            : venturiDecompressDelta(frame, available, base, output, bytes, &results->scratch,
                                     &results->fault, stream));
  codec::throw_if_faulty(static_cast<codec::Fault>(place.read(&results->fault)));
}

}  // namespace

// A null `base` is none.
extern "C" {

const char* venturi_module_bound(size_t bytes, size_t* bound) {
  return message_of([&] { check(venturiCompressBound(bytes, bound)); });
}

const char* venturi_module_compress(int device, CUstream_st* stream, const void* input,
                                    const void* base, size_t bytes, venturiDataType_t type,
                                    void* frame, size_t* size) {
  return message_of([&] {
    const Place place(device, stream);
    if (!place.is_gpu()) {
      return check(
          base == nullptr
              ? venturiCompressHost(input, bytes, type, nullptr, frame, *size, size)
              : venturiCompressDeltaHost(input, base, bytes, type, nullptr, frame, *size, size));
    }
    size_t* const there = &place.results()->frame_bytes;
    check(
        base == nullptr
            ? venturiCompress(input, bytes, type, nullptr, frame, *size, there, stream)
            : venturiCompressDelta(input, base, bytes, type, nullptr, frame, *size, there, stream));
    *size = place.read(there);
  });
}

const char* venturi_module_decompress(int device, CUstream_st* stream, const void* frame,
                                      size_t available, const void* base, void* output,
                                      size_t bytes) {
  return message_of([&] {
    const Place place(device, stream);
    try {
      decompress(place, stream, frame, available, base, output, bytes);
    } catch (const Error& error) {
      if (!std::string_view(error.what()).ends_with(describe(codec::Fault::wrong_raw_size))) throw;
      throw Error(error.status(), "the sizes differ: the frame holds ",
                  place.read(static_cast<const codec::FrameHeader*>(frame)).raw_bytes,
                  " bytes, and out has ", bytes);
    }
  });
}

const char* venturi_module_copy(int device, CUstream_st* stream, void* to, const void* from,
                                size_t bytes) {
  return message_of([&] { Place(device, stream).copy(to, from, bytes); });
}

/// How the message for a wrong base ends.
const char* venturi_module_wrong_base() { return describe(codec::Fault::wrong_base); }

const char* venturi_module_stats() {
  if (void* const update = dlsym(RTLD_DEFAULT, "venturiUpdateFigures"))
    reinterpret_cast<void (*)()>(update)();
  return kept([] {
    run::Summary summary;
    summary.figures.add(dropin::own_figures());
    return summary.json();
  });
}

}  // extern "C"

}  // namespace venturi
