// What the patterns of point-to-point messages share.
//
// A *member* is a rank of the communicator, or between groups of either group. All members draw the
// same messages. Each then plays its part in them as a Party, with calls of its own choice.
#pragma once

#include <deque>
#include <thread>
#include <utility>

#include "tests/differential/mpi_data.hpp"

namespace venturi::test::messages {

#ifdef OPEN_MPI
constexpr bool is_open_mpi = true;
#else
constexpr bool is_open_mpi = false;
#endif

/// The member that is MPI_PROC_NULL.
constexpr int nobody = -1;

enum class Mode : u8 { standard, synchronous, ready, buffered };
enum class Call : u8 { blocking, immediate, persistent };
enum class Look : u8 { none, probe, iprobe, mprobe, improbe };

struct Message {
  int from = 0;
  int to = 0;
  int tag = 0;
  Number number;
  int numbers = 0;
  int room = 0;  ///< The numbers that its receive has room for.
  Shape::Kind sent = Shape::plain;
  Shape::Kind taken = Shape::plain;
  Mode mode = Mode::standard;
  bool any_source = false;
  bool any_tag = false;
  bool is_noise = false;
  u64 seed = 0;

  [[nodiscard]] bool overflows() const { return numbers > room; }
  [[nodiscard]] Bytes contents() const {
    return is_noise ? noise_of(seed) : period_of(number.element, seed);
  }
};

/// One end of a message.
struct Transfer {
  Transfer(const Message& of, bool sends, Dice& dice, MemorySpace space);

  /// Its type, which goes right after the call that it is made for.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::string describe(const MPI_Status& status) const;

  /// Notes all that its end shows. A send's buffer is then overwritten.
  void settle(int code, const MPI_Status* status);

  Message message;
  bool is_send;
  Area area;
  MPI_Request request = MPI_REQUEST_NULL;
  bool is_active = false;
  bool has_status = true;
  Transfer* partner = nullptr;  ///< The send that ends with this receive.
  int source = MPI_UNDEFINED;   ///< By its last status.
  std::string seen;
};

class Party {
 public:
  Party(Step& step, const Place& place, const Scope& scope);

  // These draw alike on all members.
  int draw_member() { return dice.below(members); }
  int draw_peer(int member);
  Message draw_message(int from, int to);
  Message draw_message();
  /// Says which receives of `all`, if posted in this order, use wildcards that match nothing else.
  void draw_wildcards(std::vector<Message>& all);
  /// An empty message whose tag no other has.
  [[nodiscard]] Message token(int from, int to) const;
  /// Leaves a request of a collective among those that complete() ends.
  void start_collective();
  /// Makes a member late, now and then.
  void dawdle();

  Call draw_call(bool may_block = true);
  Look draw_look();

  /// Null if this member is not that end. A persistent request is made, but not started.
  Transfer* prepare_send(const Message& message, Call call);
  Transfer* prepare_receive(const Message& message, Call call, Look look = Look::none);
  Transfer* send(const Message& message, Call call);
  Transfer* receive(const Message& message, Call call, Look look = Look::none);
  void pass(const Message& message);
  void start(const std::vector<Transfer*>& persistent);
  void send_and_receive(const Message& out, const Message& in, bool replaces);

  /// Ends all active requests, by any of MPI's waits and tests.
  void complete(bool needs_statuses = false);
  /// Completes, and writes down what was seen.
  void finish();

  [[nodiscard]] int rank_of(int member) const;
  [[nodiscard]] int source_of(const Message& message) const {
    return message.any_source ? MPI_ANY_SOURCE : rank_of(message.from);
  }
  static int tag_of(const Message& message) { return message.any_tag ? MPI_ANY_TAG : message.tag; }

  Step& step;
  Dice& dice;
  const Place& place;
  const Scope& scope;
  MPI_Comm comm;
  int members;
  int low_members;  ///< Between groups, those of the group with the lower first rank.
  int self;
  Dice own;
  /// Whether a later step's messages must be kept from this one's receives.
  bool needs_barrier = false;
  std::string seen;

 private:
  Transfer& add(const Message& message, bool is_send, const std::string& how);
  [[nodiscard]] Step step_of(size_t transfer) const;
  MPI_Message look_for(Transfer& transfer, Look look);
  void attach_buffer();

  std::deque<Transfer> transfers_;
  MPI_Request collective_ = MPI_REQUEST_NULL;
  std::array<int, 2> operands_{};
  std::optional<support::Buffer> attached_;
};

/// Calls `attempt(flag)` until it sets the flag or fails.
template <class Attempt>
int poll(Attempt attempt) {
  for (int flag = 0;; std::this_thread::yield()) {
    if (const int code = attempt(&flag); code != MPI_SUCCESS || flag != 0) return code;
  }
}

void cancel_receive(Party& party);
void free_requests(Party& party);
void free_communicator(Party& party);
void wait_elsewhere(Party& party);
void truncate_message(Party& party);
void pass_bad_argument(Party& party);

}  // namespace venturi::test::messages
