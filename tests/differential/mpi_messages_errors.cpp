// Point-to-point calls that fail. A good message follows each, which must not suffer.
#include "tests/differential/mpi_messages.hpp"

namespace venturi::test::messages {

void truncate_message(Party& party) {
  Message message = party.draw_message();
  const Message next = party.draw_message(message.from, message.to);
  message.numbers += 6;
  message.room = party.dice.pick(std::array{1, message.numbers / 2, message.numbers - 3});
  if (message.from != message.to) {
    party.send(message, party.draw_call());
    const Look look = party.draw_look();
    party.receive(message, party.own.one_in(2) ? Call::blocking : Call::immediate, look);
    party.complete();
  }
  party.pass(next);
}

void pass_bad_argument(Party& party) {
  const Message next = party.draw_message();
  std::vector<float> numbers(100'000, 1);
  void* start = numbers.data();
  void* other = &numbers[numbers.size() / 2];
  int count = static_cast<int>(numbers.size() / 2);
  MPI_Datatype type = MPI_FLOAT;
  int peer = party.rank_of(party.self == next.from ? next.to : next.from) % party.place.peers;
  int tag = next.tag;
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(1, MPI_FLOAT, &uncommitted);
  const int fault = party.own.below(6);
  switch (fault) {
    case 0: peer = party.place.peers; break;
    case 1: tag = -7; break;
    case 2: count = -1; break;
    case 3: type = MPI_DATATYPE_NULL; break;
    case 4: type = uncommitted; break;
    default: start = nullptr;
  }
  MPI_Comm comm = party.comm;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  const int function = party.own.below(fault < 2 ? 10 : 9);
  party.step.write("tries", concat("fault ", fault, " in function ", function));
  const int code = [&] {
    switch (function) {
      case 0: return MPI_Send(start, count, type, peer, tag, comm);
      case 1: return MPI_Ssend(start, count, type, peer, tag, comm);
      case 2: return MPI_Isend(start, count, type, peer, tag, comm, &request);
      case 3: return MPI_Send_init(start, count, type, peer, tag, comm, &request);
      case 4: return MPI_Recv(start, count, type, peer, tag, comm, &status);
      case 5: return MPI_Irecv(start, count, type, peer, tag, comm, &request);
      case 6: return MPI_Recv_init(start, count, type, peer, tag, comm, &request);
      case 7:
        return MPI_Sendrecv(start, count, type, peer, tag, other, 50'000, MPI_FLOAT, 0, next.tag,
                            comm, &status);
      case 8:
        return MPI_Sendrecv(other, 50'000, MPI_FLOAT, 0, next.tag, start, count, type, peer, tag,
                            comm, &status);
      default: return MPI_Probe(peer, tag, comm, &status);
    }
  }();
  MPI_Type_free(&uncommitted);
  party.seen += concat(" code ", class_of(code), request == MPI_REQUEST_NULL ? "" : " a request");
  party.pass(next);
}

}  // namespace venturi::test::messages
