#include "pipeline/transport/ucx/reassembly.hpp"

#include "tests/harness/harness.hpp"

namespace venturi::test {

using engine::Failure;
using engine::Mailbox;

TEST_CASE("a ring gets no slot while a stripe still has an earlier one", "[pipeline]") {
  constexpr u64 stripes = 3;
  const Direction direction = GENERATE(Direction::incoming, Direction::outgoing);
  const Channel channel = Channel::scatter;
  Mailbox inbox = Mailbox::empty();
  Mailbox outbox = Mailbox::empty();
  Reassembly reassembly(1, inbox, outbox, stripes);
  const u64& counter = direction == Direction::incoming ? inbox.ring(channel).published
                                                        : outbox.ring(channel).released;
  // Returns how many slots the ring then has. Their numbers wrap around on the way.
  const auto finish = [&](u64 slot) {
    reassembly.advance(slot % stripes, direction, channel, first_sequence + slot + stripes);
    return counter - first_sequence;
  };
  CHECK(finish(1) == 0);
  CHECK(finish(4) == 0);
  CHECK(finish(0) == 2);
  CHECK(finish(3) == 2);
  CHECK(finish(6) == 2);
  CHECK(finish(2) == 5);
  CHECK(finish(5) == 7);
  CHECK(inbox.ring(Channel::direct).published == first_sequence);
}

TEST_CASE("a peer's notice comes after the frames of all stripes", "[pipeline]") {
  const bool has_notice = GENERATE(true, false);
  Mailbox inbox = Mailbox::empty();
  Mailbox outbox = Mailbox::empty();
  Reassembly reassembly(7, inbox, outbox, 2);
  reassembly.end(1, has_notice ? std::optional(Failure{Failure::Kind::departed, 7}) : std::nullopt);
  CHECK_FALSE(inbox.notice.is_posted());
  reassembly.end(0, std::nullopt);
  REQUIRE(inbox.notice.is_posted());
  CHECK(inbox.notice.failure.rank == 7);
  CHECK(inbox.notice.failure.kind ==
        (has_notice ? Failure::Kind::departed : Failure::Kind::unreachable));
}

TEST_CASE("after one connection broke, the others have a while to deliver", "[pipeline]") {
  Mailbox inbox = Mailbox::empty();
  Mailbox outbox = Mailbox::empty();
  Reassembly reassembly(1, inbox, outbox, 2);
  const Reassembly::Clock::time_point start;
  CHECK_FALSE(reassembly.is_lost(start + 2 * Reassembly::grace));
  reassembly.mark_broken(start);
  reassembly.mark_broken(start + Reassembly::grace / 2);
  CHECK_FALSE(reassembly.is_lost(start + Reassembly::grace / 2));
  CHECK(reassembly.is_lost(start + Reassembly::grace));
}

}  // namespace venturi::test
