// `venturi inspect`: what each codec would make of a file, and what that would gain on a link.
#pragma once

#include <ostream>
#include <vector>

#include "codec/job.hpp"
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
};

/// Encodes all of a small file, pieces from all over a large one, and the start of a pipe.
Inspection inspect(PieceReader& pieces, std::optional<u64> file_bytes,
                   std::vector<ModelLink> links);

void print(const Inspection& inspection, const Source& source, std::ostream& out);

}  // namespace venturi::files
