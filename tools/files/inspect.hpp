// `venturi inspect`: what each codec would make of a file, and what that would gain on a link.
#pragma once

#include <map>
#include <ostream>
#include <vector>

#include "codec/job.hpp"
#include "tools/files/base.hpp"
#include "tools/files/frame_coder.hpp"
#include "tools/files/piece_reader.hpp"

namespace venturi::files {

/// Small, so that a sample has many.
inline constexpr size_t inspected_piece_bytes = 128 * kib;

struct ModelLink {
  std::string name;
  double rate;  ///< GB/s
  size_t sms;   ///< That encode for it.
};

/// With a rate in Gbit/s, the one network of that rate.
std::vector<ModelLink> model_links(std::optional<double> gbps);

/// What one choice of schemes made of the sample.
struct Tally {
  u64 frame_bytes = 0;
  std::array<u64, 256> raw_bytes_by_scheme{};

  [[nodiscard]] u64 raw_bytes() const;
  [[nodiscard]] double ratio() const;

  /// The model: the pipeline runs at the slower of the codec, and the link times the ratio.
  [[nodiscard]] double speedup_on(const ModelLink& link) const;
};

struct Inspection {
  std::vector<ModelLink> links;
  std::array<u64, element_type_names.size()> bytes_by_type{};
  std::vector<Tally> by_codec;
  std::vector<Tally> auto_by_link;  ///< With the schemes that are fast enough for each.
  Tally with_base;                  ///< Under `auto`. It is empty without one.
};

/// Encodes all of a small input, pieces from all over a large one, and the start of a pipe.
class Inspector {
 public:
  /// `total_bytes` are those of all the files that are to come. A pipe has 0.
  Inspector(std::vector<ModelLink> links, u64 total_bytes);

  /// If so, the file counts as seen, and need not be opened.
  bool passes_over(u64 file_bytes);

  /// A `base` has the anchors for these pieces.
  void add(PieceReader& pieces, std::optional<u64> file_bytes, Base* base = nullptr);
  [[nodiscard]] Inspection result() const;

 private:
  void take(const Piece& piece, u64 position, Base* base);

  Inspection inspection_;
  std::map<codec::SchemeSet, Tally> by_set_;  ///< Several links afford the same schemes.
  FrameCoder coder_{MemorySpace::host, inspected_piece_bytes};
  u64 seen_per_taken_;
  u64 seen_ = 0;
  u64 taken_ = 0;
};

void print(const Inspection& inspection, const std::string& name, u64 total_bytes,
           std::ostream& out);

}  // namespace venturi::files
