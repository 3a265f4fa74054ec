// The patterns of messages that most programs have, and the choice among all patterns.
//
// None relies on buffering: every member makes its blocking calls in one order that all share.
#include "tests/differential/mpi_messages.hpp"

namespace venturi::test::messages {
namespace {

/// A quarter of these lists stay between one pair, where order matters most.
std::vector<Message> draw_messages(Party& party, int most) {
  std::vector<Message> all = {party.draw_message()};
  const bool has_one_pair = party.dice.one_in(4);
  for (int more = party.dice.below(most); more > 0; --more)
    all.push_back(has_one_pair ? party.draw_message(all[0].from, all[0].to) : party.draw_message());
  for (Message& message : all) {
    if (party.dice.one_in(30)) (party.dice.one_in(2) ? message.from : message.to) = nobody;
  }
  return all;
}

void go_in_turn(Party& party) {
  std::vector<Message> all;
  for (Message message : draw_messages(party, 6)) {
    const bool is_between_two =
        message.from != message.to && message.from != nobody && message.to != nobody;
    if (party.dice.one_in(10) && is_between_two) message.mode = Mode::ready;
    all.push_back(message);
    if (message.mode == Mode::ready) all.push_back(party.token(message.to, message.from));
  }
  party.draw_wildcards(all);
  party.start_collective();
  for (auto message = all.begin(); message != all.end(); ++message) {
    party.dawdle();
    if (message->mode == Mode::ready) {
      const Message& ready = *message++;
      party.receive(ready, party.draw_call(false));
      party.pass(*message);
      party.send(ready, party.draw_call());
    } else if (message->from == message->to && party.dice.one_in(2)) {
      party.receive(*message, party.draw_call(false));
      party.send(*message, party.draw_call());
    } else {
      party.send(*message, party.draw_call(message->from != message->to));
      const Look look = party.draw_look();
      party.receive(*message, party.draw_call(), look);
    }
    if (party.own.one_in(5)) party.complete();
  }
}

void receive_first(Party& party) {
  std::vector<Message> all = draw_messages(party, 8);
  party.draw_wildcards(all);
  party.start_collective();
  party.dawdle();
  for (const Message& message : all) party.receive(message, party.draw_call(false));
  const bool meet = party.dice.one_in(4) && !party.scope.shares_communicator;
  if (meet) MPI_Barrier(party.comm);
  for (Message& message : all) {
    if (meet && party.own.one_in(2)) message.mode = Mode::ready;
    party.send(message, party.draw_call());
  }
}

/// The receives come in any order that the tags allow.
void send_first(Party& party) {
  std::vector<Message> all = draw_messages(party, 8);
  const bool is_shuffled = party.dice.one_in(2);
  if (!is_shuffled) party.draw_wildcards(all);
  party.start_collective();
  for (const Message& message : all) party.send(message, party.draw_call(false));
  party.dawdle();
  while (!all.empty()) {
    const Message wanted = is_shuffled ? party.dice.pick(all) : all.front();
    const auto next = std::ranges::find_if(all, [&](const Message& message) {
      return message.from == wanted.from && message.to == wanted.to && message.tag == wanted.tag;
    });
    const Look look = party.draw_look();
    party.receive(*next, party.draw_call(), look);
    all.erase(next);
  }
}

/// Each member's target. Between groups, members pair up and the rest have none.
std::vector<int> draw_targets(Party& party) {
  std::vector<int> targets(static_cast<size_t>(party.members), nobody);
  const int low = party.low_members;
  const int distance = party.draw_peer(0);
  const bool has_ends = party.dice.one_in(4);
  for (int member = 0; int& target : targets) {
    if (party.place.between_groups) {
      if (party.rank_of(member) < std::min(low, party.members - low))
        target = member < low ? member + low : member - low;
    } else if (!has_ends || member + distance < party.members) {
      target = (member + distance) % party.members;
    }
    ++member;
  }
  return targets;
}

void shift(Party& party) {
  const std::vector<int> targets = draw_targets(party);
  const bool replaces = party.dice.one_in(4);
  const Message common = party.draw_message(nobody, nobody);
  std::vector<Message> all;
  for (const int target : targets) {
    Message message = replaces ? common : party.draw_message(nobody, nobody);
    message.from = static_cast<int>(all.size());
    message.to = target;
    message.mode = Mode::standard;
    message.seed = party.dice.word();
    all.push_back(message);
  }
  Message from_nobody = common;
  from_nobody.to = party.self;
  party.draw_wildcards(all);
  party.dawdle();
  Message out = all[static_cast<size_t>(party.self)];
  const auto found = std::ranges::find(all, party.self, &Message::to);
  Message in = found == all.end() ? from_nobody : *found;
  if (replaces) {
    in.taken = in.sent;
    in.room = in.numbers;
  }
  if (party.own.one_in(8)) {
    party.receive(in, Call::immediate);
    party.send(out, party.draw_call());
  } else {
    party.send_and_receive(out, in, replaces);
  }
}

/// Several senders race for receives that are all alike. Only each sender's order is certain.
void collect(Party& party) {
  const int root = party.draw_member();
  Message any = party.draw_message(nobody, root);
  any.any_source = true;
  any.any_tag = party.dice.one_in(2) && !party.scope.shares_communicator;
  party.needs_barrier = !party.scope.shares_communicator;
  std::vector<Message> all(static_cast<size_t>(2 + party.dice.below(4)));
  for (Message& message : all) {
    message = any;
    message.from = party.draw_peer(root);
    message.sent = Shape::plain;
    message.numbers = std::max(
        0, party.dice.one_in(4) ? std::min(any.numbers, 5) : any.numbers - party.dice.below(100));
    message.tag += any.any_tag ? party.dice.below(3) * 8 : 0;
    message.seed = party.dice.word();
  }
  party.dawdle();
  for (const Message& message : all) party.send(message, party.draw_call(message.from != root));
  if (party.self != root) return;
  const Look look = party.draw_look();
  const Call call = party.draw_call();
  std::vector<Transfer*> receives(all.size());
  for (Transfer*& in : receives) in = party.receive(any, call, look);
  party.complete(true);
  std::multimap<int, std::string> by_source;
  for (Transfer* in : receives) by_source.emplace(in->source, std::exchange(in->seen, {}));
  for (const auto& [source, seen] : by_source) party.seen += concat(" {", seen, '}');
}

void restart(Party& party) {
  std::vector<Message> all = draw_messages(party, 3);
  std::vector<Transfer*> persistent;
  std::vector<std::pair<Message, bool>> others;
  for (int tag = party.scope.first_tag; Message & message : all) {
    // MPI_Startall may start them in any order.
    message.tag = std::exchange(tag, tag + 16);
    // Open MPI 4.1 can send an earlier round's data from its buffer.
    if (is_open_mpi && message.mode == Mode::buffered) message.mode = Mode::standard;
    for (const bool is_send : {false, true}) {
      if (party.own.one_in(3)) {
        others.emplace_back(message, is_send);
      } else if (Transfer* made = is_send ? party.prepare_send(message, Call::persistent)
                                          : party.prepare_receive(message, Call::persistent)) {
        persistent.push_back(made);
      }
    }
  }
  for (int round = 2 + party.dice.below(2); round > 0; --round) {
    if (party.own.one_in(2)) {
      party.start(persistent);
    } else {
      for (Transfer* transfer : persistent) party.start({transfer});
    }
    for (auto& [message, is_send] : others) {
      ++message.seed;
      is_send ? party.send(message, Call::immediate) : party.receive(message, Call::immediate);
    }
    party.complete();
  }
}

struct Weighted {
  const char* name;
  void (*run)(Party&);
  int weight;
  bool needs_own_communicator = false;
};

constexpr std::array<Weighted, 12> all_patterns = {{
    {"messages in turn", go_in_turn, 10},
    {"receives, then sends", receive_first, 8},
    {"sends, then receives", send_first, 6},
    {"a shift", shift, 7},
    {"a race for wildcards", collect, 3},
    {"persistent requests", restart, 1},
    {"a cancelled receive", cancel_receive, 2},
    {"a truncated message", truncate_message, 1},
    {"a bad argument", pass_bad_argument, 1},
    {"freed requests", free_requests, 1, true},
    {"a freed communicator", free_communicator, 1, true},
    {"a wait in another call", wait_elsewhere, 4, true},
}};

Weighted draw_pattern(Dice& dice, const Scope& scope) {
  std::vector<Weighted> allowed;
  for (const Weighted& pattern : all_patterns) {
    // The manual says that MPICH's handler can then be called twice.
    if (!is_open_mpi && scope.has_threads && pattern.run == truncate_message) continue;
    if (!pattern.needs_own_communicator || (!scope.has_threads && !scope.is_in_callback))
      allowed.insert(allowed.end(), static_cast<size_t>(pattern.weight), pattern);
  }
  return dice.pick(allowed);
}

}  // namespace
}  // namespace venturi::test::messages

void venturi::test::run_messages(Step step, const Place& place, const Scope& scope) {
  const messages::Weighted pattern = messages::draw_pattern(step.dice, scope);
  messages::Party party(step, place, scope);
  step.write("does", concat(pattern.name, ", as member ", party.self, " of ", party.members,
                            place.between_groups ? " between groups" : ""));
  pattern.run(party);
  party.finish();
}
