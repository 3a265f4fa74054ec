#include "pipeline/transport/ucx/routes.hpp"

#include <algorithm>

#include "pipeline/transport/net/interface.hpp"

namespace venturi {
namespace {

/// All ranks are known to be connecting, so even without a timeout this wait has an end.
constexpr double connecting_seconds = 120;

/// For one of several interfaces, which need not lead to the other hosts.
constexpr double probing_seconds = 3;

struct Offer {
  u64 host;
  u32 number;
  std::array<u64, most_ucx_threads> addresses;  ///< A hash for each interface, and then zeros.
};

Offer own_offer(u64 host) {
  static std::atomic<u32> communicators = 0;
  Offer offer{host, ++communicators, {}};
  const Surroundings surroundings = read_surroundings();
  if (!surroundings.ucx_devices.empty()) return offer;
  const std::vector<Interface> interfaces = data_interfaces(surroundings);
  for (size_t i = 0; i < std::min(interfaces.size(), offer.addresses.size()); ++i)
    offer.addresses.at(i) = std::hash<std::string>()(interfaces[i].address_bytes());
  return offer;
}

/// Those that all ranks have. One whose address two hosts share is a bridge to local containers.
std::vector<size_t> candidates_of(std::span<const Offer> offers, size_t most) {
  std::vector<size_t> candidates;
  for (size_t i = 0; i < most_ucx_threads && candidates.size() < most; ++i) {
    const Offer& first = offers.front();
    if (std::ranges::all_of(offers, [&](const Offer& offer) {
          return offer.addresses.at(i) != 0 &&
                 (offer.host == first.host || offer.addresses.at(i) != first.addresses.at(i));
        })) {
      candidates.push_back(i);
    }
  }
  return candidates.empty() ? std::vector<size_t>{0} : candidates;
}

class Connector {
 public:
  Connector(Bootstrap& bootstrap, const std::optional<DeviceIdentity>& gpu,
            std::vector<UcxRoute>& routes)
      : bootstrap_(bootstrap), gpu_(gpu), routes_(routes) {}

  /// Collective. Adds a stripe to all routes, or returns false.
  bool add_stripe(size_t interface, size_t number, double patience_seconds) {
    std::shared_ptr<UcxStripe> stripe;
    std::vector<std::shared_ptr<UcxPath>> paths;
    if (!on_all([&] { stripe = open_ucx(gpu_, interface, number); })) return false;
    const std::vector<UcxAddresses> addresses = bootstrap_.gather(stripe->addresses());
    const bool is_up = on_all([&] {
      for (const UcxRoute& route : routes_)
        paths.push_back(stripe->connect(addresses[static_cast<size_t>(route.peer)]));
      for (const Deadline deadline(patience_seconds); !std::ranges::all_of(paths, &UcxPath::is_up);
           deadline.pause()) {
        if (deadline.expired()) throw_start_up_timeout(deadline);
      }
    });
    for (size_t i = 0; is_up && i < paths.size(); ++i) routes_[i].paths.push_back(paths[i]);
    return is_up;
  }

  [[noreturn]] void fail() const { throw Error(Status::system_error, why_not_); }

 private:
  /// Unlike Bootstrap::together(), it throws only if the ranks cannot talk any more.
  bool on_all(const std::function<void()>& step) {
    FixedText<256> own;
    try {
      step();
    } catch (const Error& error) {
      own = FixedText<256>(concat("on rank ", bootstrap_.rank(), ": ", error.what()));
    }
    for (const auto& text : bootstrap_.gather(own)) {
      if (why_not_ = text.str(); !why_not_.empty()) return false;
    }
    return true;
  }

  Bootstrap& bootstrap_;
  std::optional<DeviceIdentity> gpu_;
  std::vector<UcxRoute>& routes_;
  std::string why_not_;
};

}  // namespace

UcxRoutes connect_by_ucx(Bootstrap& bootstrap, std::span<const int> peers, u64 host,
                         const std::optional<DeviceIdentity>& gpu, StripeLimits stripes,
                         double timeout_seconds) {
  const Offer own = own_offer(host);
  const std::vector<Offer> offers = bootstrap.gather(own);
  UcxRoutes made{own.number, {}};
  for (const int peer : peers)
    made.routes.push_back({peer, offers[static_cast<size_t>(peer)].number});

  Connector connector(bootstrap, gpu, made.routes);
  const double patience = timeout_seconds > 0 ? timeout_seconds : connecting_seconds;
  const std::vector<size_t> candidates = candidates_of(offers, stripes.most);
  std::vector<size_t> interfaces;
  for (const size_t candidate : candidates) {
    const bool is_last_hope = interfaces.empty() && candidate == candidates.back();
    if (connector.add_stripe(candidate, 0, is_last_hope ? patience : probing_seconds))
      interfaces.push_back(candidate);
  }
  if (interfaces.empty()) connector.fail();
  made.interfaces = interfaces.size();
  // Stripes take equal shares, so each interface gets as many.
  const size_t each =
      std::min(ceil_div(stripes.least, interfaces.size()), stripes.most / interfaces.size());
  for (size_t number = 1; number < each; ++number) {
    for (const size_t interface : interfaces) {
      if (!connector.add_stripe(interface, number, patience)) connector.fail();
    }
  }
  return made;
}

}  // namespace venturi
