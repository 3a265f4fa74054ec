#include "pipeline/transport/net/shaping.hpp"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <vector>

#include "base/descriptor.hpp"
#include "base/portable.hpp"

namespace venturi {

std::string shaping_of(const std::string& interface) {
  struct Request {
    nlmsghdr header;
    tcmsg subject;
  };
  const Request request{{.nlmsg_len = sizeof(Request),
                         .nlmsg_type = RTM_GETQDISC,
                         .nlmsg_flags = NLM_F_REQUEST | NLM_F_ECHO},
                        {.tcm_ifindex = static_cast<int>(if_nametoindex(interface.c_str())),
                         .tcm_parent = TC_H_ROOT}};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!kernel) return {};
  std::vector<u8> answer(16 * kib);
  // The kernel has answered by the time that the request is sent.
  send(kernel.get(), &request, sizeof(request), 0);
  const ssize_t received = recv(kernel.get(), answer.data(), answer.size(), MSG_DONTWAIT);
  if (received < ssize_t{sizeof(Request)} ||
      load<nlmsghdr>(answer.data()).nlmsg_type != RTM_NEWQDISC)
    return {};
  const size_t end =
      std::min<size_t>(static_cast<size_t>(received), load<nlmsghdr>(answer.data()).nlmsg_len);
  std::string shaping;
  for (size_t at = sizeof(Request); at + sizeof(rtattr) <= end;) {
    const auto attribute = load<rtattr>(&answer[at]);
    if (attribute.rta_len < sizeof(rtattr) || at + attribute.rta_len > end) break;
    if (attribute.rta_type == TCA_KIND || attribute.rta_type == TCA_OPTIONS)
      shaping.append(reinterpret_cast<const char*>(&answer[at]), attribute.rta_len);
    at += round_up(size_t{attribute.rta_len}, size_t{RTA_ALIGNTO});
  }
  return shaping;
}

}  // namespace venturi
