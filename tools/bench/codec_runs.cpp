#include "tools/bench/codec_runs.hpp"

#include <array>
#include <numeric>

#include "base/error.hpp"
#include "tools/bench/timing.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

/// Runs take two inputs in turn, which start a stride apart. So the frames and the output that a
/// run finds are wrong for it. A delta is decoded in place.
class CodecRuns {
 public:
  CodecRuns(Workbench& workbench, const Sample& sample, Codec codec, size_t chunk_bytes,
            size_t chunks)
      : workbench_(workbench),
        sample_(sample),
        codec_(codec),
        chunk_bytes_(chunk_bytes),
        chunks_(chunks),
        frame_room_(round_up<size_t>(codec::max_frame_bytes(chunk_bytes), 256)),
        output_(workbench.space(), chunks * chunk_bytes),
        input_(workbench.space(), output_.size() + sample.stride()),
        base_(workbench.space(), sample.base.empty() ? 0 : input_.size()),
        frames_(workbench.space(), chunks * frame_room_) {
    input_.repeat(sample.bytes, input_.size());
    if (!sample.base.empty()) base_.repeat(sample.base, base_.size());
    output_.repeat(poison_for(sample.bytes), output_.size());
    // Asking for a frame's size waits for it, which a timed run must not.
    for (size_t input = 0; input < frame_bytes_.size(); ++input) {
      for (size_t chunk = 0; chunk < chunks; ++chunk) {
        encode(input, chunk);
        frame_bytes_.at(input).push_back(workbench.last_frame_bytes());
      }
    }
  }

  /// The last run takes the first input. One more than `runs` warms up.
  CodecResult measure(size_t runs) {
    std::vector<double> encoding;
    std::vector<double> decoding;
    for (size_t left = runs + 1; left-- > 0;) {
      const size_t input = left % frame_bytes_.size();
      const double there =
          seconds_of_calls(workbench_, chunks_, [&](size_t chunk) { encode(input, chunk); });
      if (!sample_.base.empty())
        workbench_.copy(output_.data(), base_.data() + input * sample_.stride(), output_.size());
      const double back =
          seconds_of_calls(workbench_, chunks_, [&](size_t chunk) { decode(input, chunk); });
      if (left == runs) continue;
      encoding.push_back(there);
      decoding.push_back(back);
    }
    const Times there = times_of(encoding);
    const Times back = times_of(decoding);
    const size_t encoded = std::reduce(frame_bytes_[0].begin(), frame_bytes_[0].end());
    return {.ratio = static_cast<double>(output_.size()) / static_cast<double>(encoded),
            .encode_seconds = there.median,
            .decode_seconds = back.median,
            .wrong = output_.count_wrong(sample_.bytes, output_.size(), sample_.type),
            .spread_percent = std::max(there.spread_percent(), back.spread_percent())};
  }

 private:
  void run(codec::Work work, const codec::Operand& operand, const support::Buffer& base,
           size_t offset) {
    if (!sample_.base.empty()) {
      work.base = base.data() + offset;
      work.base_use = codec::BaseUse::named;
    }
    workbench_.run({work, {&operand, 1}});
  }

  void encode(size_t input, size_t chunk) {
    const size_t offset = input * sample_.stride() + chunk * chunk_bytes_;
    run({.bytes = chunk_bytes_,
         .type = sample_.type,
         .codec = codec_,
         .frame = frames_.data() + chunk * frame_room_},
        {input_.data() + offset}, base_, offset);
  }

  void decode(size_t input, size_t chunk) {
    const size_t offset = chunk * chunk_bytes_;
    run({.bytes = chunk_bytes_, .output = output_.data() + offset},
        {frames_.data() + chunk * frame_room_, frame_bytes_.at(input)[chunk]}, output_, offset);
  }

  Workbench& workbench_;
  const Sample& sample_;
  Codec codec_;
  size_t chunk_bytes_;
  size_t chunks_;
  size_t frame_room_;
  support::Buffer output_;
  support::Buffer input_;
  support::Buffer base_;
  support::Buffer frames_;
  std::array<std::vector<size_t>, 2> frame_bytes_;  ///< By input and chunk.
};

}  // namespace

CodecResult measure_codec(Workbench& workbench, const Sample& sample, Codec codec,
                          size_t chunk_bytes, size_t chunks, int runs) {
  if (chunk_bytes > codec::max_chunk_bytes) {
    throw Error(Status::invalid_argument, "a frame holds at most ", codec::max_chunk_bytes,
                " bytes");
  }
  return CodecRuns(workbench, sample, codec, chunk_bytes, chunks)
      .measure(static_cast<size_t>(runs));
}

}  // namespace venturi::bench
