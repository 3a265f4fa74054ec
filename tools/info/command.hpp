// `venturi info`.
#pragma once

namespace CLI {
class App;
}

namespace venturi::info {

void add_command(CLI::App& app);

}  // namespace venturi::info
