// Draws messages, and the calls for them.
#include "tests/differential/mpi_messages.hpp"

namespace venturi::test::messages {
namespace {

int draw_numbers(Dice& dice, const Number& number) {
  constexpr int threshold = 128 * kib;
  const int unit = static_cast<int>(number.bytes());
  const int kind = dice.below(100);
  if (kind < 6) return 0;
  if (kind < 14) return 1 + dice.below(16);
  if (kind < 19) return dice.below(threshold) / unit;
  if (kind < 30) return threshold / unit + dice.below(3) - 1;
  if (kind == 30 && dice.one_in(2))
    return (1 + dice.below(5)) * int{mib} / unit + dice.below(3) - 1;
  return (threshold + dice.below(272 * kib)) / unit;
}

Shape::Kind draw_shape(Dice& dice, int rarity) {
  return dice.one_in(rarity) ? static_cast<Shape::Kind>(dice.below(Shape::kinds)) : Shape::plain;
}

int low_members_of(const Place& place) {
  if (!place.between_groups) return 0;
  return place.world_ranks()[0] < place.world_ranks(true)[0] ? place.ranks : place.peers;
}

int member_of(const Place& place) {
  const bool is_high = place.between_groups && place.world_ranks()[0] > place.world_ranks(true)[0];
  return place.rank + (is_high ? place.peers : 0);
}

}  // namespace

Party::Party(Step& of, const Place& at, const Scope& within)
    : step(of),
      dice(of.dice),
      place(at),
      scope(within),
      comm(at.comm),
      members(at.ranks + (at.between_groups ? at.peers : 0)),
      low_members(low_members_of(at)),
      self(member_of(at)),
      own(dice.of_rank(self)) {}

int Party::rank_of(int member) const {
  if (member == nobody) return MPI_PROC_NULL;
  return member < low_members ? member : member - low_members;
}

int Party::draw_peer(int member) {
  if (place.between_groups) {
    return member < low_members ? low_members + dice.below(members - low_members)
                                : dice.below(low_members);
  }
  if (dice.one_in(20) || members == 1) return member;
  return (member + 1 + dice.below(members - 1)) % members;
}

Message Party::draw_message(int from, int to) {
  Message message{.from = from, .to = to, .number = draw_number(dice)};
  // Many are equal, or equal in their low bits.
  message.tag = scope.first_tag + dice.pick(std::array{0, 0, 0, 16, 32, 1, 17, 7});
  message.sent = draw_shape(dice, 10);
  message.taken = draw_shape(dice, 5);
  message.numbers = round_up(draw_numbers(dice, message.number), Shape::width_of(message.sent));
  message.room = message.numbers + dice.pick(std::array{0, 0, 0, 0, 1, dice.below(50'000)});
  if (dice.one_in(8)) message.mode = Mode::synchronous;
  // There is one buffer for all threads.
  if (dice.one_in(25) && !scope.has_threads) {
    message.mode = Mode::buffered;
    message.numbers = std::min(message.numbers, 60'000);
  }
  message.is_noise = dice.one_in(15);
  message.seed = dice.word();
  return message;
}

Message Party::draw_message() {
  const int from = draw_member();
  return draw_message(from, draw_peer(from));
}

void Party::draw_wildcards(std::vector<Message>& all) {
  if (!dice.one_in(3)) return;
  needs_barrier = !scope.shares_communicator;
  for (auto message = all.begin(); message != all.end(); ++message) {
    message->any_tag = dice.one_in(3) && !scope.shares_communicator;
    const auto competes = [&](const Message& later) {
      return later.to == message->to && later.from != message->from &&
             (message->any_tag || later.tag == message->tag);
    };
    message->any_source =
        dice.one_in(2) && message->from != nobody && std::none_of(message, all.end(), competes);
  }
}

Message Party::token(int from, int to) const {
  return {.from = from, .to = to, .tag = scope.first_tag + 48};
}

void Party::dawdle() {
  // The longer time outlasts a sender's wait for its receiver.
  const int milliseconds = dice.one_in(25) ? 45 : 1;
  const bool is_late = dice.one_in(8);
  if (draw_member() == self && is_late)
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

Call Party::draw_call(bool may_block) {
  if (own.one_in(20)) return Call::persistent;
  return may_block && own.one_in(2) ? Call::blocking : Call::immediate;
}

Look Party::draw_look() { return own.one_in(5) ? static_cast<Look>(1 + own.below(4)) : Look::none; }

}  // namespace venturi::test::messages
