#include "dropin/mpi/messages/payload.hpp"

#include "dropin/mpi/choice.hpp"
#include "dropin/mpi/datatype.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin::messages {

[[gnu::noinline]] Payload::Payload(const MpiBuffer& given)
    : buffer(given),
      bytes(given.bytes()),
      device(given.location().device),
      needs_copy(device != no_device && needs_host_copy(given)) {
  const std::optional<MPI_Datatype> predefined = array_element_of(given.type);
  if (predefined) element = element_type_of(*predefined);
  if (predefined == given.type) return;
  // Unlike a duplicate, it runs none of the program's attribute callbacks.
  PMPI_Type_contiguous(1, given.type, &buffer.type);
  PMPI_Type_commit(&buffer.type);
  kept_type_ = {nullptr, [type = buffer.type](void* /*unused*/) mutable { PMPI_Type_free(&type); }};
}

void copy_message(const Payload& from, const Payload& to, const Message& self) {
  if (from.element && to.element) {
    const int device = std::max(from.device, to.device);
    const DeviceScope scope(device);
    return copy_memory(device == no_device ? MemorySpace::host : MemorySpace::device, to.start(),
                       from.start(), from.bytes);
  }
  const HostCopy input(from.buffer);
  const HostCopy output(to.buffer);
  MPI_Request sent = MPI_REQUEST_NULL;
  check_mpi(post_send(self.in({input.start(), from.buffer.count, from.buffer.type, 1}),
                      Mode::standard, &sent),
            "MPI_Isend");
  const int code = stock_receive(self.in({output.start(), to.buffer.count, to.buffer.type, 1}),
                                 MPI_STATUS_IGNORE);
  PMPI_Wait(&sent, MPI_STATUS_IGNORE);
  check_mpi(code, "unpacking a message");
  output.write_back();
}

}  // namespace venturi::dropin::messages
