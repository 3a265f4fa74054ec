// Whether the system limits what an interface sends.
#pragma once

#include <string>

namespace venturi {

/// Bytes that change with the kind and the parameters of the interface's root queueing discipline,
/// such as a token bucket's rate. Empty if the system does not say.
std::string shaping_of(const std::string& interface);

}  // namespace venturi
