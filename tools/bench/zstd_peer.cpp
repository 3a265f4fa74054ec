#include <numeric>

#include "base/shared_library.hpp"
#include "tools/bench/codec_peers.hpp"
#include "tools/bench/timing.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

/// Its stable interface, so that the build needs no header.
struct Zstd {
  SharedLibrary library{"libzstd.so.1"};
  size_t (*bound)(size_t) = library.find<size_t(size_t)>("ZSTD_compressBound");
  size_t (*compress)(void*, size_t, const void*, size_t, int) =
      library.find<size_t(void*, size_t, const void*, size_t, int)>("ZSTD_compress");
  size_t (*decompress)(void*, size_t, const void*, size_t) =
      library.find<size_t(void*, size_t, const void*, size_t)>("ZSTD_decompress");
  unsigned (*is_error)(size_t) = library.find<unsigned(size_t)>("ZSTD_isError");

  [[nodiscard]] size_t checked(size_t result) const {
    if (is_error(result) != 0) throw Error(Status::system_error, "zstd failed");
    return result;
  }
};

}  // namespace

std::vector<PeerResult> measure_zstd(const Trial& trial) {
  const Zstd zstd;
  // No piece holds the sample twice, or zstd would find the repetition.
  const size_t piece =
      std::min({trial.chunk_bytes, std::max(trial.sample.bytes.size(), 64 * kib), 4 * mib});
  const size_t pieces = ceil_div(trial.bytes(), piece);
  const size_t stride = zstd.bound(piece);
  const support::Buffer input(MemorySpace::host, trial.bytes());
  const support::Buffer packed(MemorySpace::host, pieces * stride);
  const support::Buffer output(MemorySpace::host, trial.bytes());
  input.repeat(trial.sample.bytes, trial.bytes());
  output.repeat(poison_for(trial.sample.bytes), trial.bytes());

  std::vector<size_t> sizes(pieces);
  const auto raw_size = [&](size_t i) { return std::min(piece, trial.bytes() - i * piece); };
  const double encode = median_seconds_of_calls(trial.workbench, trial.runs, pieces, [&](size_t i) {
    sizes[i] = zstd.checked(zstd.compress(packed.data() + i * stride, stride,
                                          input.data() + i * piece, raw_size(i), 1));
  });
  const double decode = median_seconds_of_calls(trial.workbench, trial.runs, pieces, [&](size_t i) {
    static_cast<void>(zstd.checked(zstd.decompress(output.data() + i * piece, raw_size(i),
                                                   packed.data() + i * stride, sizes[i])));
  });
  const auto encoded = static_cast<double>(std::reduce(sizes.begin(), sizes.end()));
  return {{"zstd -1",
           {static_cast<double>(trial.bytes()) / encoded, encode, decode,
            output.count_wrong(trial.sample.bytes, trial.bytes(), trial.sample.type)}}};
}

}  // namespace venturi::bench
