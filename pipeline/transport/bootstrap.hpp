// How ranks talk while a communicator is set up.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/portable.hpp"
#include "base/waiting.hpp"

namespace venturi {

/// A text of bounded length, for records that ranks exchange.
template <size_t Capacity>
struct FixedText {
  std::array<char, Capacity> letters{};

  FixedText() = default;
  explicit FixedText(std::string_view text) { text.copy(letters.data(), Capacity); }

  [[nodiscard]] std::string str() const {
    return {letters.data(), strnlen(letters.data(), Capacity)};
  }
};

[[noreturn]] void throw_start_up_timeout(const Deadline& deadline);

/// Every call is collective, and has a deadline.
class Bootstrap {
 public:
  explicit Bootstrap(int rank = 0, int ranks = 1) : rank_(rank), ranks_(ranks) {}
  virtual ~Bootstrap() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }

  /// Each rank's record, by rank.
  template <class Record>
  std::vector<Record> gather(const Record& mine) {
    static_assert(std::is_trivially_copyable_v<Record>);
    std::vector<Record> all(static_cast<size_t>(ranks()));
    gather_bytes(&mine, all.data(), sizeof(Record));
    return all;
  }

  /// Runs a local step on each rank. If it throws on any, this throws on all.
  void together(const std::function<void()>& step);

 protected:
  int rank_;
  int ranks_;

 private:
  virtual void gather_bytes(const void* mine, void* all, size_t bytes_each) = 0;
};

}  // namespace venturi
