#include "base/shared_library.hpp"
#include "tools/bench/codec_peers.hpp"

#if VENTURI_WITH_NVCOMP
#include <nvcomp/ans.h>
#include <nvcomp/bitcomp.h>
#include <nvcomp/cascaded.h>
#include <nvcomp/lz4.h>

#include "tools/bench/timing.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

using support::Buffer;

/// What nvCOMP calls a chunk, at the size that it recommends.
constexpr size_t piece_bytes = 64 * kib;

void check(nvcompStatus_t status) {
  if (status == nvcompSuccess) return;
  throw Error(Status::system_error, "nvCOMP failed with status ", int{status});
}

/// An array on the device.
template <class T>
class Array {
 public:
  explicit Array(const std::vector<T>& values)
      : buffer_(MemorySpace::device,
                {reinterpret_cast<const u8*>(values.data()), values.size() * sizeof(T)}) {}

  [[nodiscard]] T* from(size_t index) const { return reinterpret_cast<T*>(buffer_.data()) + index; }

  [[nodiscard]] size_t sum() const {
    const support::Bytes bytes = buffer_.read();
    size_t total = 0;
    for (size_t at = 0; at < bytes.size(); at += sizeof(T)) total += load<T>(&bytes[at]);
    return total;
  }

 private:
  Buffer buffer_;
};

/// One codec's functions. All codecs have the same, under their own names and options.
template <class Encoding, class Decoding>
class Batched {
 public:
  Batched(const std::string& codec, Encoding encoding, Decoding decoding)
      : prefix_("nvcompBatched" + codec), encoding_(encoding), decoding_(decoding) {}

  [[nodiscard]] CodecResult measure(const Trial& trial) const {
    const size_t pieces = ceil_div(trial.chunk_bytes, piece_bytes);
    size_t stride = 0;
    check(function<size_t, Encoding, size_t*>("CompressGetMaxOutputChunkSize")(piece_bytes,
                                                                               encoding_, &stride));
    stride = round_up<size_t>(stride, 256);
    const Buffer input(MemorySpace::device, trial.bytes());
    const Buffer packed(MemorySpace::device, trial.chunks * pieces * stride);
    const Buffer output(MemorySpace::device, trial.bytes());
    const Buffer temporary(MemorySpace::device,
                           std::max(temporary_bytes("Compress", encoding_, trial),
                                    temporary_bytes("Decompress", decoding_, trial)));
    input.repeat(trial.sample.bytes, trial.bytes());
    output.repeat(poison_for(trial.sample.bytes), trial.bytes());

    std::vector<void*> inputs, frames, outputs;
    std::vector<size_t> sizes;
    for (size_t i = 0; i < trial.chunks * pieces; ++i) {
      const size_t within = i % pieces * piece_bytes;
      inputs.push_back(input.data() + i / pieces * trial.chunk_bytes + within);
      outputs.push_back(output.data() + i / pieces * trial.chunk_bytes + within);
      frames.push_back(packed.data() + i * stride);
      sizes.push_back(std::min(piece_bytes, trial.chunk_bytes - within));
    }
    const Array from(inputs), through(frames), to(outputs);
    const Array raw_sizes(sizes), frame_sizes(sizes), decoded_sizes(sizes);
    const Array statuses(std::vector<nvcompStatus_t>(sizes.size()));

    auto* const compress = function<void**, size_t*, size_t, size_t, void*, size_t, void**, size_t*,
                                    Encoding, nvcompStatus_t*, cudaStream_t>("CompressAsync");
    auto* const decompress =
        function<void**, size_t*, size_t*, size_t*, size_t, void*, size_t, void**, Decoding,
                 nvcompStatus_t*, cudaStream_t>("DecompressAsync");
    Workbench& bench = trial.workbench;
    const double encode = median_seconds_of_calls(bench, trial.runs, trial.chunks, [&](size_t i) {
      const size_t first = i * pieces;
      check(compress(from.from(first), raw_sizes.from(first), piece_bytes, pieces, temporary.data(),
                     temporary.size(), through.from(first), frame_sizes.from(first), encoding_,
                     statuses.from(first), bench.stream()));
    });
    const double decode = median_seconds_of_calls(bench, trial.runs, trial.chunks, [&](size_t i) {
      const size_t first = i * pieces;
      check(decompress(through.from(first), frame_sizes.from(first), raw_sizes.from(first),
                       decoded_sizes.from(first), pieces, temporary.data(), temporary.size(),
                       to.from(first), decoding_, statuses.from(first), bench.stream()));
    });
    return {static_cast<double>(trial.bytes()) / static_cast<double>(frame_sizes.sum()), encode,
            decode, output.count_wrong(trial.sample.bytes, trial.bytes(), trial.sample.type)};
  }

 private:
  template <class... Parameters>
  [[nodiscard]] auto* function(const std::string& name) const {
    return library_.find<nvcompStatus_t(Parameters...)>((prefix_ + name).c_str());
  }

  template <class Options>
  [[nodiscard]] size_t temporary_bytes(const std::string& direction, Options options,
                                       const Trial& trial) const {
    const size_t pieces = ceil_div(trial.chunk_bytes, piece_bytes);
    size_t bytes = 0;
#if NVCOMP_VER_MAJOR == 5
    check(function<size_t, size_t, Options, size_t*, size_t>(direction + "GetTempSizeAsync")(
        pieces, piece_bytes, options, &bytes, trial.chunk_bytes));
#else
    check(
        function<size_t, size_t, Options, size_t*, size_t, cudaStream_t>(direction + "GetTempSize")(
            pieces, piece_bytes, options, &bytes, trial.chunk_bytes, trial.workbench.stream()));
#endif
    return bytes;
  }

  SharedLibrary library_{NVCOMP_VER_MAJOR == 5 ? "libnvcomp.so.5" : "libnvcomp.so.6"};
  std::string prefix_;
  Encoding encoding_;
  Decoding decoding_;
};

nvcompType_t integer_type(ElementType type) {
  switch (element_bytes(type)) {
    case 1: return NVCOMP_TYPE_CHAR;
    case 2: return NVCOMP_TYPE_SHORT;
    case 4: return NVCOMP_TYPE_INT;
    default: return NVCOMP_TYPE_LONGLONG;
  }
}

nvcompType_t ans_type(ElementType type) {
  if (is_float(type) && element_bytes(type) == 2) return NVCOMP_TYPE_FLOAT16;
#if NVCOMP_VER_MAJOR > 5
  if (type == ElementType::f32) return NVCOMP_TYPE_FLOAT32;
  if (type == ElementType::e4m3) return NVCOMP_TYPE_FLOAT8_E4M3;
#endif
  return NVCOMP_TYPE_CHAR;
}

/// Each figure is the best of any setting, so no one setting need give all three.
CodecResult measure_ans(const Trial& trial) {
  auto encoding = nvcompBatchedANSCompressDefaultOpts;
  auto decoding = nvcompBatchedANSDecompressDefaultOpts;
  // As bytes, floats with empty low bytes can have the better ratio.
  CodecResult best = Batched("ANS", encoding, decoding).measure(trial);
  const auto try_setting = [&] {
    const CodecResult result = Batched("ANS", encoding, decoding).measure(trial);
    best = {std::max(best.ratio, result.ratio),
            std::min(best.encode_seconds, result.encode_seconds),
            std::min(best.decode_seconds, result.decode_seconds), best.wrong + result.wrong};
  };
  encoding.data_type = ans_type(trial.sample.type);
  if (encoding.data_type != nvcompBatchedANSCompressDefaultOpts.data_type) try_setting();
#if NVCOMP_VER_MAJOR > 5
  // A decoder that is told the settings has a faster kernel.
  decoding.data_type = encoding.data_type;
  for (const u8 sub_chunks : {4, 8}) {
    for (const u8 states : {1, 2}) {
      for (const u8 reduction : {0, 3}) {
        encoding.max_sub_chunk_count = decoding.max_sub_chunk_count = sub_chunks;
        encoding.states_per_lane = decoding.states_per_lane = states;
        encoding.histogram_reduction_log2 = reduction;
        try_setting();
      }
    }
  }
#endif
  return best;
}

}  // namespace

// The codecs other than ANS have their default options, and are told the elements' width.
std::vector<PeerResult> measure_nvcomp(const Trial& trial) {
  if (trial.chunks > 1 && trial.chunk_bytes % 16 != 0) {
    throw Error(Status::invalid_argument, "nvCOMP needs its chunks aligned to 16 bytes");
  }
  const ElementType type = trial.sample.type;
  std::vector<PeerResult> results;
  const std::string release = concat("nvCOMP ", NVCOMP_VER_MAJOR, '.', NVCOMP_VER_MINOR, ' ');
  const auto run = [&](const char* codec, auto encoding, auto decoding) {
    results.push_back({release + codec, Batched(codec, encoding, decoding).measure(trial)});
  };
  auto cascaded = nvcompBatchedCascadedCompressDefaultOpts;
  auto uncascaded = nvcompBatchedCascadedDecompressDefaultOpts;
#if NVCOMP_VER_MAJOR == 5
  cascaded.type = integer_type(type);
#else
  cascaded.common_opts.data_type = integer_type(type);
  uncascaded.common_opts = cascaded.common_opts;  // Which makes it faster.
#endif
  run("Cascaded", cascaded, uncascaded);
  run("LZ4", nvcompBatchedLZ4CompressDefaultOpts, nvcompBatchedLZ4DecompressDefaultOpts);
  results.push_back({release + "ANS, best of its settings", measure_ans(trial)});
  auto bitcomp = nvcompBatchedBitcompCompressDefaultOpts;
  bitcomp.data_type = integer_type(type);
  run("Bitcomp", bitcomp, nvcompBatchedBitcompDecompressDefaultOpts);
  return results;
}

}  // namespace venturi::bench

#else

std::vector<venturi::bench::PeerResult> venturi::bench::measure_nvcomp(const Trial& /*trial*/) {
  throw Error(Status::invalid_usage, "the build found no nvCOMP; scripts/setup --peers fetches it");
}

#endif
