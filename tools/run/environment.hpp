// The variables that put a program under the drop-ins.
#pragma once

#include <string>

namespace venturi::run {

/// Sets them in this process, for the programs that it starts.
void set_up_environment(const std::string& tally_name, bool observes);

}  // namespace venturi::run
