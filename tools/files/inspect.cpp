#include "tools/files/inspect.hpp"

#include <algorithm>
#include <iomanip>
#include <map>
#include <numeric>

#include "codec/catalog.hpp"
#include "comm/routing/tuning.hpp"
#include "tools/files/runs.hpp"

namespace venturi::files {
namespace {

constexpr u64 sample_bytes = 16 * mib;

void add_frame(Tally& tally, std::span<const u8> frame, size_t raw_bytes) {
  tally.frame_bytes += frame.size();
  for (u64 tile = 0; tile < codec::tile_count(raw_bytes); ++tile) {
    const auto entry = load<codec::TileEntry>(&frame[codec::entry_offset(tile)]);
    tally.raw_bytes_by_scheme.at(static_cast<size_t>(entry.scheme)) +=
        codec::bytes_in_tile(raw_bytes, tile);
  }
}

/// Such as "float 98%, none 2%".
template <class Name>
std::string shares_of(std::span<const u64> amounts, Name name_at) {
  const u64 total = std::reduce(amounts.begin(), amounts.end());
  std::multimap<u64, size_t, std::greater<>> largest_first;
  for (size_t i = 0; i < amounts.size(); ++i) largest_first.emplace(amounts[i], i);
  std::string text;
  for (const auto& [amount, index] : largest_first) {
    const u64 percent = (200 * amount + total) / (2 * total);
    if (percent > 0) text += concat(text.empty() ? "" : ", ", name_at(index), ' ', percent, '%');
  }
  return text;
}

std::string schemes_in(const Tally& tally) {
  return shares_of(tally.raw_bytes_by_scheme, [](size_t i) {
    const auto scheme = static_cast<codec::Scheme>(i);
    return scheme == codec::Scheme::delta ? "delta" : name_of(codec::codec_of(scheme));
  });
}

void print_table(const Inspection& inspection, std::ostream& out) {
  constexpr int name_width = 12;
  constexpr int ratio_width = 9;
  const auto width_of = [](const ModelLink& link) {
    return std::max(9, static_cast<int>(link.name.size()) + 2);
  };
  out << std::setw(name_width + ratio_width + 2) << "" << "speed-up (a model) on\n"
      << std::left << std::setw(name_width) << "codec" << std::right << std::setw(ratio_width)
      << "ratio";
  for (const ModelLink& link : inspection.links) out << std::setw(width_of(link)) << link.name;
  out << '\n' << std::fixed;
  for (size_t index = 0; index < inspection.by_codec.size(); ++index) {
    const auto codec = static_cast<Codec>(index);
    if (codec == Codec::none) continue;
    out << std::left << std::setw(name_width) << name_of(codec) << std::right
        << std::setw(ratio_width) << std::setprecision(3) << inspection.by_codec[index].ratio()
        << std::setprecision(2);
    for (size_t i = 0; i < inspection.links.size(); ++i) {
      const Tally& tally =
          codec == Codec::automatic ? inspection.auto_by_link[i] : inspection.by_codec[index];
      out << std::setw(width_of(inspection.links[i]) - 1) << tally.speedup_on(inspection.links[i])
          << 'x';
    }
    out << '\n';
  }
}

}  // namespace

std::vector<ModelLink> model_links(std::optional<double> gbps) {
  const auto network = [](double rate) {
    return ModelLink{concat(rate, " Gbit/s"), rate / 8, tuning::sms_for_network_of(rate / 8)};
  };
  if (gbps) return {network(*gbps)};
  return {network(10),
          network(25),
          network(100),
          network(400),
          {"PCIe 4", tuning::presumed_pcie_rate, tuning::sms_for_pcie},
          {"NVLink", tuning::presumed_fast_link_rate, tuning::sms_for_fast_link}};
}

u64 Tally::raw_bytes() const {
  return std::reduce(raw_bytes_by_scheme.begin(), raw_bytes_by_scheme.end());
}

double Tally::ratio() const {
  return static_cast<double>(raw_bytes()) / static_cast<double>(frame_bytes);
}

double Tally::speedup_on(const ModelLink& link) const {
  double codec_time = 0;
  for (size_t scheme = 0; scheme < raw_bytes_by_scheme.size(); ++scheme) {
    codec_time += static_cast<double>(raw_bytes_by_scheme.at(scheme)) /
                  codec::nominal_rate(static_cast<codec::Scheme>(scheme), link.sms);
  }
  const double link_time = static_cast<double>(frame_bytes) / link.rate;
  return static_cast<double>(raw_bytes()) / link.rate / std::max(codec_time, link_time);
}

Inspector::Inspector(std::vector<ModelLink> links, u64 total_bytes)
    : inspection_{.links = std::move(links),
                  .by_codec = std::vector<Tally>(codec::codec_names().size())},
      seen_per_taken_((total_bytes + sample_bytes - 1) / sample_bytes) {
  for (const ModelLink& link : inspection_.links)
    by_set_[codec::schemes_that_outrun(link.rate, link.sms)];
}

bool Inspector::passes_over(u64 file_bytes) {
  if (seen_ + file_bytes > taken_ * seen_per_taken_) return false;
  seen_ += file_bytes;
  return true;
}

void Inspector::add(PieceReader& pieces, std::optional<u64> file_bytes, Base* base) {
  while (file_bytes || taken_ < sample_bytes) {
    const u64 place = seen_ + pieces.position();
    if (file_bytes && place < taken_ * seen_per_taken_)
      pieces.skip(taken_ * seen_per_taken_ - place);
    const Piece piece = pieces.next();
    if (piece.bytes.empty()) break;
    take(piece, pieces.position() - piece.bytes.size(), base);
  }
  seen_ += file_bytes.value_or(pieces.position());
}

void Inspector::take(const Piece& piece, u64 position, Base* base) {
  std::vector<u8> earlier;
  for (const Run& run : runs_in(piece)) {
    reverse_elements(run);
    const auto encode = [&](Tally& tally, const codec::Work& work) {
      add_frame(tally, coder_.encode(run.bytes, work), run.bytes.size());
    };
    for (size_t codec = 0; codec < inspection_.by_codec.size(); ++codec)
      encode(inspection_.by_codec[codec], {.type = piece.type, .codec = static_cast<Codec>(codec)});
    for (auto& [set, tally] : by_set_) encode(tally, {.type = piece.type, .allowed = {set, set}});
    if (base == nullptr) continue;
    base->read(position, run.bytes.size(), earlier);
    position += run.bytes.size();
    reverse_elements({earlier, run.reversed_bytes});
    add_frame(inspection_.with_base, coder_.encode(run.bytes, {.type = piece.type}, earlier),
              run.bytes.size());
  }
  inspection_.bytes_by_type.at(static_cast<size_t>(piece.type)) += piece.bytes.size();
  taken_ += piece.bytes.size();
}

Inspection Inspector::result() const {
  Inspection inspection = inspection_;
  for (const ModelLink& link : inspection.links)
    inspection.auto_by_link.push_back(by_set_.at(codec::schemes_that_outrun(link.rate, link.sms)));
  return inspection;
}

void print(const Inspection& inspection, const std::string& name, u64 total_bytes,
           std::ostream& out) {
  const Tally& best = inspection.by_codec.front();
  if (best.raw_bytes() == 0) {
    out << name << " is empty, so there is nothing to gain.\n";
    return;
  }
  const u64 total = std::max(total_bytes, best.raw_bytes());
  out << name << ": "
      << (total > best.raw_bytes() ? concat("a sample of ", best.raw_bytes(), " of ") : "") << total
      << " bytes; "
      << shares_of(inspection.bytes_by_type, [](size_t i) { return element_type_names.at(i); })
      << "\nauto takes " << schemes_in(best) << '\n';
  if (const Tally& delta = inspection.with_base; delta.raw_bytes() > 0) {
    out << "against the base it takes " << schemes_in(delta) << ": ratio " << std::fixed
        << std::setprecision(3) << delta.ratio() << '\n';
  }
  out << '\n';
  print_table(inspection, out);
  out << "\nThe ratios are measured. The speed-ups are a model: large messages move at the slower "
         "of the\n"
         "link times the ratio, and of the schemes' rates on the SMs of an H100 that Venturi takes "
         "by\n"
         "default. On each link, auto leaves out the schemes that are too slow for it.\n";
}

}  // namespace venturi::files
