#include "pipeline/transport/ucx/stripe.hpp"

#include <algorithm>
#include <map>

#include "base/limits.hpp"

namespace venturi {
namespace {

class OpenStripe final : public UcxStripe, public std::enable_shared_from_this<OpenStripe> {
 public:
  explicit OpenStripe(const UcxDevices& devices)
      : sender_(devices, Direction::outgoing), receiver_(devices, Direction::incoming) {}

  // Both directions together, since the peers may be closing theirs in the same way.
  ~OpenStripe() override {
    sender_.close_connections();
    receiver_.close_connections();
    for (const Deadline deadline(parting_seconds); !deadline.expired(); deadline.pause()) {
      const bool has_sent = sender_.progress_until_closed();
      if (receiver_.progress_until_closed() && has_sent) break;
    }
    sender_.finish();
    receiver_.finish();
  }

  OpenStripe(const OpenStripe&) = delete;
  OpenStripe& operator=(const OpenStripe&) = delete;

  [[nodiscard]] UcxAddresses addresses() const override {
    return {sender_.address(), receiver_.address()};
  }

  std::shared_ptr<UcxPath> connect(const UcxAddresses& peer) override {
    const auto path = std::make_shared<OpenUcxPath>();
    path->ways = {way_of(sender_, peer.receiver), way_of(receiver_, peer.sender)};
    return path;
  }

 private:
  UcxWay way_of(UcxProxy& proxy, const UcxAddress& address) {
    UcxWay way{{shared_from_this(), &proxy}, proxy.connect(address)};
    proxy.attend();
    return way;
  }

  UcxProxy sender_;
  UcxProxy receiver_;
};

}  // namespace

bool OpenUcxPath::is_up() const {
  return std::ranges::all_of(ways, [](const UcxWay& way) {
    const auto held = way.proxy->lock();
    return way.connection->is_up();
  });
}

std::shared_ptr<UcxStripe> open_ucx(const std::optional<DeviceIdentity>& gpu, size_t interface,
                                    size_t number) {
  // A forked child has none of its parent's threads.
  using Key = std::tuple<pid_t, UcxDevices, size_t>;
  static auto* const stripes = new std::map<Key, std::weak_ptr<UcxStripe>>;
  static std::mutex mutex;
  const UcxDevices devices = ucx_devices(interface, gpu);
  // UCX grows its own buffers as it goes, and where it cannot register them it tries for ever.
  if (devices.has_rdma) require_lockable_memory(512 * mib, "RDMA");
  const std::lock_guard lock(mutex);
  std::weak_ptr<UcxStripe>& known = (*stripes)[{getpid(), devices, number}];
  std::shared_ptr<UcxStripe> stripe = known.lock();
  if (!stripe) known = stripe = std::make_shared<OpenStripe>(devices);
  return stripe;
}

}  // namespace venturi
