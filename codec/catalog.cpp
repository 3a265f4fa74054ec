#include "codec/catalog.hpp"

#include <vector>

#include "base/parse.hpp"
#include "codec/dispatch.hpp"

namespace venturi::codec {

std::span<const std::string_view> codec_names() {
  static const auto* const names = [] {
    auto* all = new std::vector<std::string_view>{"auto", "none"};
    for_each_scheme([&](auto /*scheme*/) { all->emplace_back(); });
    for_each_scheme([&]<class S>(S) { all->at(static_cast<size_t>(codec_of(S::id))) = S::name; });
    return all;
  }();
  return *names;
}

Codec parse_codec(std::string_view what, std::string_view text) {
  return static_cast<Codec>(parse_choice(what, text, codec_names()));
}

double nominal_rate(Scheme scheme, size_t sms) {
  double rate = HUGE_VAL;
  for_each_scheme([&]<class S>(S) {
    if (S::id != scheme) return;
    rate = sms == 0 ? S::speed.per_core : S::speed.per_sm * static_cast<double>(sms);
  });
  return rate;
}

SchemeSet schemes_that_outrun(double gigabytes_per_second, size_t sms) {
  SchemeSet set = 0;
  for_each_scheme([&]<class S>(S) {
    if (nominal_rate(S::id, sms) >= headroom * gigabytes_per_second) set |= only(S::id);
  });
  return set;
}

SchemeSet gpu_candidates(Work work) {
  work.allowed.on_cpu = work.allowed.on_gpu;
  return candidates_for(work);
}

bool needs_all_schemes(Codec codec, ElementType type) {
  const SchemeSet candidates = candidates_for({.type = type, .codec = codec});
  return (candidates & ~(is_float(type) ? only(Scheme::floats) : 0)) != 0;
}

}  // namespace venturi::codec
