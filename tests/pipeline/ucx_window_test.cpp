#include "pipeline/transport/ucx/window.hpp"

#include <deque>

#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

using namespace std::chrono_literals;
using Clock = ReceiveWindow::Clock;

constexpr Clock::time_point start{1h};
constexpr size_t frame_bytes = 256 * kib;

struct Flow {
  size_t most_frames = 0;  ///< On their way at once.
  double share_of_link = 0;
};

/// A model of a link that takes 200 us for a frame, and of peers that always have one.
Flow flow_over(Clock::duration round_trip) {
  constexpr auto frame_time = 200us;
  constexpr int frames = 20000;
  ReceiveWindow window(frame_bytes + 1);
  std::deque<std::pair<ReceiveWindow::Transfer, Clock::time_point>> moving;
  ReceiveWindow::Transfer next = window.line_up(frame_bytes);
  Clock::time_point now = start;
  Clock::time_point link_free = start;
  Flow flow;
  for (int frame = 0; frame < frames; ++frame) {
    for (; window.try_to_begin(next, now); next = window.line_up(frame_bytes)) {
      link_free = std::max(link_free, now + round_trip) + frame_time;
      moving.emplace_back(next, link_free);
    }
    flow.most_frames = std::max(flow.most_frames, moving.size());
    now = moving.front().second;
    window.finish(moving.front().first, now);
    moving.pop_front();
  }
  flow.share_of_link = std::chrono::duration<double>(frames * frame_time) / (now - start);
  return flow;
}

}  // namespace

TEST_CASE("a window keeps a near link's queue short, and fills a distant link", "[pipeline]") {
  CHECK(flow_over(50us).most_frames <= 3);
  CHECK(flow_over(50us).share_of_link > 0.99);
  CHECK(flow_over(20ms).most_frames < 200);
  CHECK(flow_over(20ms).share_of_link > 0.9);
}

TEST_CASE("a lone frame is sent at once, and those behind it wait for their receives",
          "[pipeline]") {
  SendWindow window;
  CHECK_FALSE(window.begin(170 * kib));
  CHECK(window.begin(170 * kib));
  window.finish(170 * kib);
  window.finish(170 * kib);
  CHECK_FALSE(window.begin(170 * kib));
}

TEST_CASE("receives begin in turn, and a stopped peer holds them up only so long", "[pipeline]") {
  ReceiveWindow window(frame_bytes);
  ReceiveWindow::Transfer stopped = window.line_up(frame_bytes);
  ReceiveWindow::Transfer next = window.line_up(frame_bytes);
  CHECK_FALSE(window.try_to_begin(next, start));
  CHECK(window.try_to_begin(stopped, start));
  CHECK_FALSE(window.try_to_begin(next, start + ReceiveWindow::patience));
  CHECK(window.has_waiting());
  CHECK(window.try_to_begin(next, start + 2 * ReceiveWindow::patience));
  CHECK_FALSE(window.has_waiting());
}

}  // namespace venturi::test
