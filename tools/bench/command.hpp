// The command line of `venturi bench`.
#pragma once

namespace CLI {
class App;
}

namespace venturi::bench {

/// Running the subcommand sets `exit_code`, or throws.
void add_command(CLI::App& app, int& exit_code);

}  // namespace venturi::bench
