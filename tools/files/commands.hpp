// The command lines of `venturi pack`, `unpack` and `inspect`.
#pragma once

namespace CLI {
class App;
}

namespace venturi::files {

/// A subcommand that fails throws.
void add_commands(CLI::App& app);

}  // namespace venturi::files
