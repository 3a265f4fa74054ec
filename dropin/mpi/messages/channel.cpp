#include "dropin/mpi/messages/channel.hpp"

#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin::messages {

Channel::Channel(MPI_Comm parent) : comm_(private_copy_of(parent)) {
  int ranks = 0;
  PMPI_Comm_rank(comm_, &rank_);
  PMPI_Comm_size(comm_, &ranks);
  sent_counts_.resize(static_cast<size_t>(ranks));
}

void Channel::close() {
  u64 expected = 0;
  check_mpi(
      PMPI_Reduce_scatter_block(sent_counts_.data(), &expected, 1, MPI_UINT64_T, MPI_SUM, comm_),
      "MPI_Reduce_scatter_block");
  while (received_count_ < expected) receive();
  if (arrival_ != MPI_REQUEST_NULL) PMPI_Cancel(&arrival_);
  PMPI_Wait(&arrival_, MPI_STATUS_IGNORE);
  for (Sent& sent : sent_) PMPI_Wait(&sent.request, MPI_STATUS_IGNORE);
  PMPI_Comm_free(&comm_);
}

MPI_Message Channel::make_matched_handle() const {
  MPI_Request sent = MPI_REQUEST_NULL;
  MPI_Message matched = MPI_MESSAGE_NULL;
  check_mpi(post_send(to_self().in(bytes_at(nullptr, 0)), Mode::standard, &sent), "MPI_Isend");
  PMPI_Request_free(&sent);
  check_mpi(PMPI_Mprobe(rank_, own_tag, comm_, &matched, MPI_STATUS_IGNORE), "MPI_Mprobe");
  return matched;
}

void Channel::send(int peer, Note note) {
  while (!sent_.empty() && has_completed(sent_.front().request)) sent_.pop_front();
  note.from = rank_;
  Sent& sent = sent_.emplace_back(Sent{note});
  check_mpi(post_send(to(peer, note_tag).in(bytes_at(&sent.note, sizeof(Note))), Mode::standard,
                      &sent.request),
            "MPI_Isend");
  ++sent_counts_[static_cast<size_t>(peer)];
}

std::optional<Note> Channel::receive() {
  if (arrival_ == MPI_REQUEST_NULL) {
    check_mpi(post_receive(to(MPI_ANY_SOURCE, note_tag).in(bytes_at(&arriving_, sizeof(Note))),
                           &arrival_),
              "MPI_Irecv");
  }
  if (!has_completed(arrival_)) return std::nullopt;
  ++received_count_;
  return arriving_;
}

}  // namespace venturi::dropin::messages
