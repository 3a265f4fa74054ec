// Patterns in which something else happens to a message that is under way.
#include <functional>
#include <numeric>

#include "tests/differential/mpi_messages.hpp"

namespace venturi::test::messages {
namespace {

/// Says whether that worked.
bool cancel_and_wait(Transfer& in, MPI_Status& status) {
  MPI_Cancel(&in.request);
  MPI_Wait(&in.request, &status);
  int is_cancelled = 0;
  MPI_Test_cancelled(&status, &is_cancelled);
  return is_cancelled != 0;
}

/// Either the cancellation or the receive succeeds, and the data is the same.
void race_to_cancel(Party& party, const Message& message) {
  party.send(message, party.draw_call(message.from != message.to));
  if (message.to != party.self) return;
  Transfer& in = *party.receive(message, Call::immediate);
  MPI_Status status{};
  for (int turn = party.own.below(4), flag = 0; turn > 0; --turn) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    MPI_Request_get_status(in.request, &flag, &status);
  }
  if (cancel_and_wait(in, status)) {
    const Shape shape = in.shape();
    MPI_Recv(in.area.data(), shape.count, shape.type, party.source_of(message),
             Party::tag_of(message), party.comm, &status);
  }
  in.settle(MPI_SUCCESS, &status);
}

/// A call that `sitter` cannot leave before `comer` has made its own.
struct Detour {
  const char* name;
  std::function<void()> run;
};

Detour draw_detour(Party& party, MPI_Comm other, MPI_Win window, int sitter, int comer) {
  const auto signal = [&party, other, sitter, comer](auto sit, auto come) {
    return [=, &party] {
      if (party.self == sitter) sit(party.rank_of(comer), other);
      if (party.self == comer) come(party.rank_of(sitter), other);
    };
  };
  const auto send = [](int to, MPI_Comm comm) { MPI_Ssend(nullptr, 0, MPI_BYTE, to, 0, comm); };
  const auto receive = [](int from, MPI_Comm comm) {
    MPI_Recv(nullptr, 0, MPI_BYTE, from, 0, comm, MPI_STATUS_IGNORE);
  };
  const auto probe = [=](int from, MPI_Comm comm) {
    MPI_Probe(from, 0, comm, MPI_STATUS_IGNORE);
    receive(from, comm);
  };
  const auto sum = [other](int count) {
    std::vector<int> in(static_cast<size_t>(count), 1);
    std::vector<int> out(in.size());
    MPI_Allreduce(in.data(), out.data(), count, MPI_INT, MPI_SUM, other);
  };
  const auto gather = [other, peers = static_cast<size_t>(party.place.peers)] {
    std::vector<int> ones(peers, 1);
    std::vector<int> out(peers);
    std::vector<int> starts(peers);
    std::iota(starts.begin(), starts.end(), 0);
    MPI_Allgatherv(ones.data(), 1, MPI_INT, out.data(), ones.data(), starts.data(), MPI_INT, other);
  };
  const auto make = [](auto maker) {
    return [=] {
      MPI_Comm made = maker();
      MPI_Comm_free(&made);
    };
  };
  const auto split = [other] {
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Comm_split(other, 0, 0, &made);
    return made;
  };
  const auto wait = [other] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(other, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  };
  if (window != MPI_WIN_NULL) return {"Win_fence", [=] { MPI_Win_fence(0, window); }};
  return party.dice.pick(std::array<Detour, 10>{{
      {"Barrier", [comm = party.comm] { MPI_Barrier(comm); }},
      {"a small Allreduce", [=] { sum(1); }},
      {"a large Allreduce", [=] { sum(40'000); }},
      {"Allgatherv", gather},
      {"Comm_dup", make([other] { return duplicate(other); })},
      {"Comm_split", make(split)},
      {"Wait for a barrier", wait},
      {"Recv", signal(receive, send)},
      {"Ssend", signal(send, receive)},
      {"Probe", signal(probe, send)},
  }});
}

}  // namespace

void cancel_receive(Party& party) {
  std::vector<Message> one = {party.draw_message()};
  party.draw_wildcards(one);
  const Message& message = one[0];
  const int way = party.dice.below(3);
  if (way == 0) return race_to_cancel(party, message);
  if (way == 1) {
    party.send(message, party.draw_call(message.from != message.to));
    const Look look = party.own.one_in(2) ? Look::probe : Look::iprobe;
    Transfer* in = party.receive(message, Call::immediate, look);
    if (in != nullptr) in->seen += concat(" cancel ", class_of(MPI_Cancel(&in->request)));
    return;
  }
  // The message is sent only when the first receive is gone.
  if (Transfer* in = party.receive(message, party.draw_call(false))) {
    in->seen += concat(" cancel ", class_of(MPI_Cancel(&in->request)));
    party.complete();
  }
  party.pass(party.token(message.to, message.from));
  party.pass(message);
}

void free_requests(Party& party) {
  Message message = party.draw_message();
  const bool frees_receive = party.dice.one_in(3);
  // Only a send that has ended can tell the receiver that its freed receive has.
  if (frees_receive) message.mode = Mode::synchronous;
  Transfer* freed = frees_receive ? party.receive(message, party.draw_call(false))
                                  : party.send(message, party.draw_call(false));
  if (freed != nullptr) {
    freed->seen += concat(" free ", class_of(MPI_Request_free(&freed->request)));
    freed->is_active = false;
  }
  party.dawdle();
  frees_receive ? party.send(message, Call::blocking) : party.receive(message, Call::blocking);
  party.pass(party.token(message.from, message.to));
  party.pass(party.token(message.to, message.from));
  MPI_Barrier(party.comm);
  if (freed != nullptr) freed->settle(MPI_SUCCESS, nullptr);
}

void free_communicator(Party& party) {
  party.comm = duplicate(party.place.comm);
  std::vector<Message> all = {party.draw_message(), party.draw_message()};
  party.draw_wildcards(all);
  party.dawdle();
  for (const Message& message : all) {
    party.send(message, Call::immediate);
    party.receive(message, Call::immediate);
  }
  party.seen += concat(" free ", class_of(MPI_Comm_free(&party.comm)));
  // Its successor may get the same handle.
  party.comm = duplicate(party.place.comm);
  party.pass(party.draw_message(all[0].from, all[0].to));
  party.complete();
  MPI_Comm_free(&party.comm);
}

void wait_elsewhere(Party& party) {
  std::vector<Message> one = {party.draw_message()};
  const Message& message = one[0];
  if (message.from == message.to) return party.pass(message);
  party.draw_wildcards(one);
  // Unlike a duplicate it has no attributes, which Open MPI would copy for a window.
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_split(party.comm, 0, 0, &other);
  MPI_Win window = MPI_WIN_NULL;
  // Windows of disjoint communicators could share a file in Open MPI.
  if (party.dice.one_in(8) && party.place.ranks == std::ssize(party.step.stage.hosts)) {
    void* start = nullptr;
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, other, static_cast<void*>(&start), &window);
  }
  const bool receiver_sits = !party.dice.one_in(3);
  const Detour detour = draw_detour(party, other, window, receiver_sits ? message.to : message.from,
                                    receiver_sits ? message.from : message.to);
  party.step.write("sits", concat("in ", detour.name));
  party.dawdle();
  party.receive(message, receiver_sits ? party.draw_call(false) : Call::blocking,
                receiver_sits ? Look::none : party.draw_look());
  party.send(message, receiver_sits ? Call::blocking : party.draw_call(false));
  detour.run();
  party.complete();
  if (window != MPI_WIN_NULL) MPI_Win_free(&window);
  MPI_Comm_free(&other);
}

}  // namespace venturi::test::messages
