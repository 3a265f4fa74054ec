// One receive of the program's. MPI has it too, and there it takes either the message or, if that
// comes in chunks, an empty one in its place.
#pragma once

#include "dropin/mpi/messages/channel.hpp"
#include "dropin/mpi/messages/chunks.hpp"
#include "dropin/mpi/messages/requests.hpp"

namespace venturi::dropin::messages {

/// The receives that need us while the program waits for something else.
struct Watched {
  std::list<Incoming*> large;
  std::list<Incoming*> crossing;  ///< Those that take chunks.
  std::list<Incoming*> held;  ///< From any source, and not with MPI until a message is in sight.
};

class Incoming final : public Transfer {
 public:
  /// It borrows `channel` and `watched`. The `context` is null if its messages are not counted.
  Incoming(const Channel& channel, Watched& watched, std::shared_ptr<Context> context,
           const Message& message, bool is_large);
  ~Incoming() override;
  Incoming(const Incoming&) = delete;
  Incoming& operator=(const Incoming&) = delete;

  bool is_ready() override;
  bool leave_to_mpi() override;
  void on_giving_up() override { is_given_up_ = true; }
  void on_completion() override;
  [[nodiscard]] bool must_be_awaited() const override { return offer_ && !is_ready_; }

  [[nodiscard]] const Message& message() const { return message_; }
  [[nodiscard]] Context* context() const { return context_.get(); }
  [[nodiscard]] const std::optional<Note>& offer() const { return offer_; }
  [[nodiscard]] IncomingChunks* chunks() { return chunks_ ? &*chunks_ : nullptr; }
  [[nodiscard]] bool is_held() const { return is_held_; }

  /// The memory in which its message is put together, before it is unpacked.
  [[nodiscard]] u64 packed_bytes() const;

  /// Lets us write to its buffer.
  void set_payload(Payload payload);

  // These return MPI's code.
  int post();
  int post_matched(MPI_Message* matched);

  void hold();

  /// Whether it is still without a message, and would take this one.
  [[nodiscard]] bool matches(const Note& offer) const;

  /// Counts its message if MPI has completed it, and returns whether that is counted.
  bool look();

  /// Whether only a message of the source that it is claimed for could complete it.
  [[nodiscard]] bool is_sure() const;

  /// A message is sure to come, so it can no longer be cancelled.
  void set_matched() { is_matched_ = true; }

  /// Counts the offer as its message.
  void claim(const Note& offer);
  void disclaim();

  [[nodiscard]] bool can_take_chunks() const;
  [[nodiscard]] bool needs_unpacking() const { return !payload_->element; }
  [[nodiscard]] bool decodes_on_device() const;
  void take_chunks(Coder& coder, int tag);

 private:
  [[nodiscard]] MpiBuffer posted_buffer();
  [[nodiscard]] bool needs_status() const;
  void count(int source, int tag);
  void end_chunks();
  void deliver(u64 bytes);
  void finish();

  const Channel& channel_;
  Watched& watched_;
  std::shared_ptr<Context> context_;
  Message message_;
  std::list<Incoming*>::iterator in_context_;
  std::optional<std::list<Incoming*>::iterator> in_large_;
  std::unique_ptr<Payload> payload_;
  Block landing_;
  bool lands_apart_ = false;  ///< MPI's receive is into the landing.
  bool is_held_ = false;
  bool is_matched_ = false;
  bool is_counted_ = false;
  bool is_given_up_ = false;
  bool is_ready_ = false;
  std::optional<MPI_Status> status_;  ///< Of MPI's receive, once it is complete.
  std::optional<Note> offer_;
  std::optional<IncomingChunks> chunks_;
};

}  // namespace venturi::dropin::messages
