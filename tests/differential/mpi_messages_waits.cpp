// Ends requests by each of MPI's waits and tests. What is noted does not depend on the order in
// which they end.
#include "tests/differential/mpi_messages.hpp"

namespace venturi::test::messages {
namespace {

class Waiter {
 public:
  explicit Waiter(bool has_statuses) : has_statuses_(has_statuses) {}

  /// Without a transfer, the request is null, inactive or a collective's.
  void add(Dice& dice, MPI_Request request, Transfer* transfer, bool is_idle = false) {
    const int index = dice.below(count() + 1);
    requests_.insert(requests_.begin() + index, request);
    entries_.insert(entries_.begin() + index, {transfer, is_idle, {}});
    statuses_.emplace_back();
  }

  void wait_each() {
    for (int index = 0; index < count(); ++index)
      note(index, MPI_Wait(request(index), status()), 0);
  }

  void test_each() {
    for (int index = 0; index < count(); ++index)
      note(index, poll([&](int* flag) { return MPI_Test(request(index), flag, status()); }), 0);
  }

  /// The data must be there before the request is ended.
  void ask_each() {
    for (int index = 0; index < count(); ++index) {
      const int code =
          poll([&](int* flag) { return MPI_Request_get_status(*request(index), flag, status()); });
      if (Transfer* transfer = entries_[static_cast<size_t>(index)].transfer) {
        transfer->seen += concat(" asked ", class_of(code), " data ", transfer->area.digest());
        if (has_statuses_ && transfer->has_status) transfer->seen += transfer->describe(*status());
      }
      note(index, MPI_Wait(request(index), status()), 0);
    }
  }

  void wait_all() { note_all(MPI_Waitall(count(), request(0), statuses())); }

  void test_all() {
    note_all(poll([&](int* flag) { return MPI_Testall(count(), request(0), flag, statuses()); }));
  }

  void wait_any() {
    until_none([&](int* index) { return MPI_Waitany(count(), request(0), index, status()); });
  }

  void test_any() {
    until_none([&](int* index) {
      return poll(
          [&](int* flag) { return MPI_Testany(count(), request(0), index, flag, status()); });
    });
  }

  void wait_some() { until_none_of_some(MPI_Waitsome); }
  void test_some() { until_none_of_some(MPI_Testsome); }

  /// What became of the requests that are no transfer's, and of any that was never reported.
  [[nodiscard]] std::string others() const {
    std::string text;
    for (size_t index = 0; const Entry& entry : entries_) {
      if (entry.transfer == nullptr || entry.transfer->is_active)
        text +=
            concat(" [", index, entry.seen, requests_[index] == MPI_REQUEST_NULL ? "]" : " kept]");
      ++index;
    }
    return text;
  }

 private:
  struct Entry {
    Transfer* transfer;
    bool is_idle;
    std::string seen;
  };

  [[nodiscard]] int count() const { return static_cast<int>(requests_.size()); }
  MPI_Request* request(int index) { return requests_.data() + index; }
  MPI_Status* status() { return has_statuses_ ? statuses_.data() : MPI_STATUS_IGNORE; }
  MPI_Status* statuses() { return has_statuses_ ? statuses_.data() : MPI_STATUSES_IGNORE; }

  void note(int index, int code, int status_index) {
    Entry& entry = entries_.at(static_cast<size_t>(index));
    MPI_Status& filled = statuses_.at(static_cast<size_t>(status_index));
    if (entry.transfer != nullptr) {
      entry.transfer->request = *request(index);
      entry.transfer->settle(code, has_statuses_ ? &filled : nullptr);
    } else {
      entry.seen += concat(" code ", class_of(code));
      if (entry.is_idle && has_statuses_ && code == MPI_SUCCESS) {
        int bytes = 0;
        MPI_Get_count(&filled, MPI_BYTE, &bytes);
        entry.seen += concat(' ', filled.MPI_SOURCE, '/', filled.MPI_TAG, '/', bytes);
      }
    }
    filled = {};
  }

  void note_all(int code) {
    for (int index = 0; index < count(); ++index) note(index, code, index);
  }

  template <class Next>
  void until_none(Next next) {
    // The bound ends a wait that reports a request again and again.
    for (int turn = 0; turn <= count(); ++turn) {
      int index = MPI_UNDEFINED;
      const int code = next(&index);
      if (index == MPI_UNDEFINED) return;
      note(index, code, 0);
    }
  }

  void until_none_of_some(decltype(&MPI_Waitsome) next) {
    std::vector<int> indices(requests_.size());
    for (int ended = 0; ended <= count(); std::this_thread::yield()) {
      int some = MPI_UNDEFINED;
      const int code = next(count(), request(0), &some, indices.data(), statuses());
      if (some == MPI_UNDEFINED) return;
      for (int at = 0; at < some; ++at) note(indices.at(static_cast<size_t>(at)), code, at);
      ended += some;
    }
  }

  bool has_statuses_;
  std::vector<MPI_Request> requests_;
  std::vector<Entry> entries_;
  std::vector<MPI_Status> statuses_;
};

struct Ending {
  const char* name;
  void (Waiter::*run)();
};

constexpr std::array<Ending, 11> endings = {{{"Wait", &Waiter::wait_each},
                                             {"Wait", &Waiter::wait_each},
                                             {"Waitall", &Waiter::wait_all},
                                             {"Waitall", &Waiter::wait_all},
                                             {"Waitany", &Waiter::wait_any},
                                             {"Waitsome", &Waiter::wait_some},
                                             {"Test", &Waiter::test_each},
                                             {"Testall", &Waiter::test_all},
                                             {"Testany", &Waiter::test_any},
                                             {"Testsome", &Waiter::test_some},
                                             {"Request_get_status", &Waiter::ask_each}}};

}  // namespace

void Party::start_collective() {
  if (scope.shares_communicator || !dice.one_in(6)) return;
  operands_ = {self + 1, 0};
  if (dice.one_in(2)) {
    MPI_Ibarrier(comm, &collective_);
  } else {
    MPI_Iallreduce(operands_.data(), &operands_[1], 1, MPI_INT, MPI_SUM, comm, &collective_);
  }
}

void Party::complete(bool needs_statuses) {
  if (collective_ == MPI_REQUEST_NULL && std::ranges::none_of(transfers_, &Transfer::is_active))
    return;
  Waiter waiter(!own.one_in(3) || needs_statuses);
  for (Transfer& transfer : transfers_) {
    if (transfer.is_active) waiter.add(own, transfer.request, &transfer);
  }
  if (collective_ != MPI_REQUEST_NULL)
    waiter.add(own, std::exchange(collective_, MPI_REQUEST_NULL), nullptr);
  if (own.one_in(4)) waiter.add(own, MPI_REQUEST_NULL, nullptr, true);
  MPI_Request inactive = MPI_REQUEST_NULL;
  if (own.one_in(6)) {
    MPI_Recv_init(nullptr, 0, MPI_BYTE, 0, 0, place.comm, &inactive);
    waiter.add(own, inactive, nullptr, true);
  }
  Ending ending = own.pick(endings);
  // With threads, Open MPI 4.1 hangs in MPI_Waitall if a request has already failed.
  const auto fails = [](const Transfer& transfer) { return transfer.message.overflows(); };
  if (is_open_mpi && ending.run == &Waiter::wait_all && std::ranges::any_of(transfers_, fails))
    ending = endings[0];
  step.write("waits", concat("by ", ending.name));
  (waiter.*ending.run)();
  seen += concat(' ', ending.name, waiter.others(), " sum ", operands_[1]);
  if (inactive != MPI_REQUEST_NULL) MPI_Request_free(&inactive);
}

}  // namespace venturi::test::messages
