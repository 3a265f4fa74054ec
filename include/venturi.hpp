// A thin C++17 owner over venturi.h, whose contracts hold here. Errors are exceptions, and the
// element type comes from the pointers. For what is not wrapped, pass get() to the C function.
#ifndef VENTURI_HPP_
#define VENTURI_HPP_

#include <exception>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "venturi.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are CUDA's.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace venturi {
inline namespace v0 {

class Error : public std::runtime_error {
 public:
  Error(venturiResult_t result, const char* cause) : std::runtime_error(cause), result_(result) {}
  [[nodiscard]] venturiResult_t result() const noexcept { return result_; }

 private:
  venturiResult_t result_;
};

/// Throws unless `result`, which this thread's last call of a C function returned, is a success.
inline void check(venturiResult_t result) {
  if (result != venturiSuccess) throw Error(result, venturiGetLastError(nullptr));
}

template <class T>
constexpr venturiDataType_t data_type_of() {
  if constexpr (std::is_same_v<T, float>) {
    return venturiFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return venturiFloat64;
  } else if constexpr (std::is_same_v<T, __half>) {
    return venturiFloat16;
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return venturiBfloat16;
  } else if constexpr (std::is_same_v<T, __nv_fp8_e4m3>) {
    return venturiFloat8e4m3;
  } else if constexpr (std::is_same_v<T, __nv_fp8_e5m2>) {
    return venturiFloat8e5m2;
  } else {
    static_assert(std::is_integral_v<T> && !std::is_same_v<T, bool> &&
                      (sizeof(T) == 1 || sizeof(T) == 4 || sizeof(T) == 8),
                  "Venturi has no such element type; send it as unsigned char");
    if (sizeof(T) == 1) return std::is_signed_v<T> ? venturiInt8 : venturiUint8;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? venturiInt32 : venturiUint32;
    return std::is_signed_v<T> ? venturiInt64 : venturiUint64;
  }
}

/// A config in which nothing is set.
inline venturiConfig_t default_config() { return VENTURI_CONFIG_INITIALIZER; }

inline venturiUniqueId unique_id() {
  venturiUniqueId id{};
  check(venturiGetUniqueId(&id));
  return id;
}

/// Runs the operations that `calls` makes side by side. If one is refused, none runs. If `calls`
/// throws for another cause, those that it made before still run.
template <class Calls>
void group(Calls&& calls) {
  check(venturiGroupStart());
  try {
    calls();
  } catch (...) {
    venturiGroupEnd();
    throw;
  }
  check(venturiGroupEnd());
}

/// Its end waits for its operations. But if an exception ends it, it aborts them, since the peers
/// may never make their calls. End it before main returns. One that is created in a group is empty
/// until the group ends.
class Communicator {
 public:
  Communicator() = default;

  /// Takes over a handle from any of the C functions that create one.
  explicit Communicator(venturiComm_t handle) {
    if (handle != nullptr) slot_ = own(std::make_unique<venturiComm_t>(handle));
  }

  Communicator(int ranks, const venturiUniqueId& id, int rank,
               const venturiConfig_t& config = default_config()) {
    auto slot = std::make_unique<venturiComm_t>();
    check(venturiCommInitRankConfig(slot.get(), ranks, id, rank, &config));
    slot_ = own(std::move(slot));
  }

  [[nodiscard]] venturiComm_t get() const noexcept { return slot_ ? *slot_ : nullptr; }
  explicit operator bool() const noexcept { return get() != nullptr; }

  /// Empty for VENTURI_SPLIT_NOCOLOR. Without a config it has this one's options.
  [[nodiscard]] Communicator split(int color, int key,
                                   const venturiConfig_t* config = nullptr) const {
    auto slot = std::make_unique<venturiComm_t>();
    check(venturiCommSplit(get(), color, key, slot.get(), config));
    Communicator part;
    if (color != VENTURI_SPLIT_NOCOLOR) part.slot_ = own(std::move(slot));
    return part;
  }

  /// As the destructor, but it throws a failure that no call has reported yet.
  void destroy() {
    if (get() == nullptr) return;
    const std::unique_ptr<venturiComm_t> slot(slot_.release());
    check(venturiCommDestroy(*slot));
  }

  /// From any thread, also while another is in a call. Later calls throw.
  void abort() const { check(venturiCommAbort(get())); }

  /// Throws the error that made it unusable, if any. Call it after synchronising the stream.
  void check_async_error() const {
    venturiResult_t error = venturiSuccess;
    check(venturiCommGetAsyncError(get(), &error));
    if (error != venturiSuccess) throw Error(error, venturiGetLastError(get()));
  }

  [[nodiscard]] int rank() const { return number(venturiCommUserRank); }
  [[nodiscard]] int ranks() const { return number(venturiCommCount); }
  /// -1 without a GPU.
  [[nodiscard]] int device() const { return number(venturiCommCuDevice); }

  [[nodiscard]] venturiStats_t stats() const {
    venturiStats_t stats = VENTURI_STATS_INITIALIZER;
    check(venturiCommGetStats(get(), &stats));
    return stats;
  }

  template <class T>
  void send(const T* input, size_t count, int peer, venturiStream_t stream = nullptr) const {
    check(venturiSend(input, count, data_type_of<T>(), peer, get(), stream));
  }

  template <class T>
  void recv(T* output, size_t count, int peer, venturiStream_t stream = nullptr) const {
    check(venturiRecv(output, count, data_type_of<T>(), peer, get(), stream));
  }

  template <class T>
  void all_reduce(const T* input, T* output, size_t count, venturiRedOp_t op,
                  venturiStream_t stream = nullptr) const {
    check(venturiAllReduce(input, output, count, data_type_of<T>(), op, get(), stream));
  }

  template <class T>
  void reduce(const T* input, T* output, size_t count, venturiRedOp_t op, int root,
              venturiStream_t stream = nullptr) const {
    check(venturiReduce(input, output, count, data_type_of<T>(), op, root, get(), stream));
  }

  template <class T>
  void broadcast(const T* input, T* output, size_t count, int root,
                 venturiStream_t stream = nullptr) const {
    check(venturiBroadcast(input, output, count, data_type_of<T>(), root, get(), stream));
  }

  // In these, `count` is that of one rank's block.

  template <class T>
  void reduce_scatter(const T* input, T* output, size_t count, venturiRedOp_t op,
                      venturiStream_t stream = nullptr) const {
    check(venturiReduceScatter(input, output, count, data_type_of<T>(), op, get(), stream));
  }

  template <class T>
  void all_gather(const T* input, T* output, size_t count, venturiStream_t stream = nullptr) const {
    check(venturiAllGather(input, output, count, data_type_of<T>(), get(), stream));
  }

  template <class T>
  void gather(const T* input, T* output, size_t count, int root,
              venturiStream_t stream = nullptr) const {
    check(venturiGather(input, output, count, data_type_of<T>(), root, get(), stream));
  }

  template <class T>
  void scatter(const T* input, T* output, size_t count, int root,
               venturiStream_t stream = nullptr) const {
    check(venturiScatter(input, output, count, data_type_of<T>(), root, get(), stream));
  }

  template <class T>
  void all_to_all(const T* input, T* output, size_t count, venturiStream_t stream = nullptr) const {
    check(venturiAlltoAll(input, output, count, data_type_of<T>(), get(), stream));
  }

  // These send what differs from a `base`, which may be the output, stale, or null.

  template <class T>
  void send_delta(const T* input, const void* base, size_t count, int peer,
                  venturiStream_t stream = nullptr) const {
    check(venturiSendDelta(input, base, count, data_type_of<T>(), peer, get(), stream));
  }

  template <class T>
  void recv_delta(T* output, const void* base, size_t count, int peer,
                  venturiStream_t stream = nullptr) const {
    check(venturiRecvDelta(output, base, count, data_type_of<T>(), peer, get(), stream));
  }

  template <class T>
  void broadcast_delta(const T* input, T* output, const void* base, size_t count, int root,
                       venturiStream_t stream = nullptr) const {
    check(
        venturiBroadcastDelta(input, output, base, count, data_type_of<T>(), root, get(), stream));
  }

  template <class T>
  void all_gather_delta(const T* input, T* output, const void* base, size_t count,
                        venturiStream_t stream = nullptr) const {
    check(venturiAllGatherDelta(input, output, base, count, data_type_of<T>(), get(), stream));
  }

 private:
  struct End {
    int exceptions_at_start;

    void operator()(venturiComm_t* slot) const noexcept {
      if (*slot == nullptr) return;  // A group may yet write to it.
      const bool unwinds = std::uncaught_exceptions() > exceptions_at_start;
      (unwinds ? venturiCommAbort : venturiCommDestroy)(*slot);
      delete slot;
    }
  };

  /// The handle has an address of its own, since a group fills it in later.
  using Slot = std::unique_ptr<venturiComm_t, End>;

  static Slot own(std::unique_ptr<venturiComm_t> slot) {
    return {slot.release(), End{std::uncaught_exceptions()}};
  }

  int number(venturiResult_t (*query)(venturiComm_t, int*)) const {
    int found = 0;
    check(query(get(), &found));
    return found;
  }

  Slot slot_{nullptr, End{0}};
};

}  // namespace v0
}  // namespace venturi

#endif  // VENTURI_HPP_
