// The memory for history that a process's communicators share. Their lanes take pages as they go.
#pragma once

#include "base/atomics.hpp"

namespace venturi::engine {

inline constexpr u32 most_pages = 1024;

/// A bit for each page. Several threads can use it at once.
class PageSet {
 public:
  static constexpr u32 none = most_pages;

  VENTURI_SHARED void add(u32 page) { word(page / 64).fetch_or(u64{1} << page % 64); }

  /// What was done with the pages comes before what their next user does.
  VENTURI_SHARED void add_all(const PageSet& pages) {
    for (u32 i = 0; i < words; ++i) word(i).fetch_or(pages.words_[i]);
  }

  /// Removes a page and returns it, or `none`.
  VENTURI_SHARED u32 take() {
    for (u32 i = first_with_any(); i < words; i = first_with_any()) {
      const u64 seen = load_relaxed<Scope::device>(words_[i]);
      u32 bit = 0;
      while (bit < 63 && (seen >> bit & 1) == 0) ++bit;
      if ((word(i).fetch_and(~(u64{1} << bit)) >> bit & 1) != 0) return 64 * i + bit;
    }
    return none;
  }

 private:
  static constexpr u32 words = most_pages / 64;

  VENTURI_SHARED SharedWord<Scope::device> word(u32 i) {
    return SharedWord<Scope::device>(words_[i]);
  }

  /// It loads all, so that a GPU waits for them once.
  [[nodiscard]] VENTURI_SHARED u32 first_with_any() const {
    u32 first = words;
    for (u32 i = words; i-- > 0;) first = load_relaxed<Scope::device>(words_[i]) != 0 ? i : first;
    return first;
  }

  u64 words_[words] = {};
};

struct Pool {
  u8* memory = nullptr;  ///< Null where history is off.
  PageSet* free_pages = nullptr;
  u32 tiles_per_page = 0;
};

}  // namespace venturi::engine
